"""Test accuracy against time, and under a shift of the sensors."""
