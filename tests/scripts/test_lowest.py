import tomllib

from scripts import lowest


def test_each_lower_bound_that_the_tests_install_is_pinned():
    project = {
        "name": "ours",
        "dependencies": ["a>=1.2,<2", "Big_One>=2.6,!=2.6.2"],
        "optional-dependencies": {
            "server": ["driver[binary]>=3.2"],
            "unused": ["other>=1"],
            "test": ["ours[server]", "pytest"],
        },
    }
    assert lowest.lowest_pins(project) == ["a==1.2", "Big_One==2.6", "driver==3.2"]
    assert lowest.lowest_pins(project, ["big-one==9"]) == ["a==1.2", "big-one==9", "driver==3.2"]


def test_every_dependency_has_a_lower_bound():
    project = tomllib.loads((lowest.ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    for requirement in project["dependencies"]:
        assert ">=" in requirement
