"""Naming where a study is stored, and how its settings differ. Quick to import.

A storage may hold a password anywhere, above all when it is mistyped. So no message quotes it:
messages are put together from the parts that SQLAlchemy has parsed and that are known to be safe.
"""

from __future__ import annotations

import ipaddress
import json
import os
import re
import unicodedata
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

if TYPE_CHECKING:
    from sqlalchemy import URL

HIDDEN = "***"
_SAFE_OPTIONS = {"host", "port", "sslmode", "charset", "connect_timeout", "driver", "timeout"}
# As libpq and ODBC take it: "host=db password=...", or "Server=db;Pwd=...".
_CONNECTION_STRING = re.compile(
    r"(^|[\s;])(host|hostaddr|dbname|server|driver|dsn|uid|pass)\s*=|(password|passwd|pwd)\s*=",
    re.I,
)
_SERVER_SCHEME = re.compile(r"(postgres(ql)?|mysql|mariadb|mssql|oracle)(\+\w+)?(:|//)", re.I)
# A user, a host or a database with any other mark in it may have run together with a password.
_PLAIN_NAME = re.compile(r"[\w.-]*")
_PLAINLY_A_PATH = re.compile(r"/[^/]|\.\.?[/\\]|[A-Za-z]:[/\\]")
# The only bare @ that a server's URL may have is the one that ends the user and the password.
_ONE_LOGIN = re.compile(r"[\w+]+://([^:/]*(:[^@]*)?@)?[^@]*")
_DIGESTS = ("data", "test data", "folds", "space")  # settings whose values tell a reader nothing


def storage_url(storage: str | os.PathLike[str]) -> str:
    """A database URL. Anything without a scheme is the path of an SQLite file."""
    text = os.fspath(storage)
    if "://" not in text:
        _require_path(text)
        return sqlite_url(text)
    text = re.sub("^postgres(ql)?://", "postgresql+psycopg://", text)
    _parsed(text)
    return _without_braces(text)


def sqlite_url(path: str | os.PathLike[str]) -> str:
    escaped = Path(path).as_posix().replace("%", "%25").replace("?", "%3F")
    return f"sqlite:///{_without_braces(escaped)}"


def shown(storage: object) -> str:
    """`storage` as it may be printed. This never raises: what is not understood is hidden."""
    if not isinstance(storage, str | os.PathLike):
        return "None" if storage is None else HIDDEN
    try:
        text = os.fsdecode(storage)
        if "://" not in text:
            _require_path(text)
            return text
        url = _parsed(text)
        if _odd_names(url):
            return f"{url.drivername}://{HIDDEN}"
        safe = {key: value for key, value in url.query.items() if key in _SAFE_OPTIONS}
        if url.get_backend_name() == "sqlite" and url.database and not url.query:
            return sqlite_url(url.database)  # SQLAlchemy would escape every Chinese letter
        rendered = url.set(query=safe).render_as_string(hide_password=True)
    except ValueError:
        return HIDDEN
    if len(safe) == len(url.query):
        return rendered
    return rendered + ("&" if safe else "?") + HIDDEN


def without_secrets(message: str, url: str) -> str:
    """A driver's `message`, less whatever it quotes of the hidden parts of `url`."""
    parsed = _parsed(url)
    secrets = [parsed.password or "", *_odd_names(parsed)]
    for key, values in parsed.normalized_query.items():
        if key not in _SAFE_OPTIONS:
            secrets += values
            if key != "password":  # it may be the rest of a password with & in it
                secrets.append(key)
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", HIDDEN, message)
    return message


def database_name(url: str) -> str:
    """The database's own name, which stays when its file moves or its server gets an alias."""
    return Path(_parsed(url).database or "").name


def differences(old: dict[str, Any], new: dict[str, Any]) -> str:
    """The settings that changed, in words; empty if none did."""
    changes = []
    for key, value in json.loads(json.dumps(new)).items():
        if old.get(key) == value:
            continue
        if key in _DIGESTS:
            changes.append(key)
        else:
            changes.append(f"{key} (was {old.get(key)}, now {value})")
    return ", ".join(changes)


def _require_path(text: str) -> None:
    text = _as_meant(text)
    has_login = re.search(":.*@", text, re.S) and not _PLAINLY_A_PATH.match(text)
    if has_login or _SERVER_SCHEME.match(text) or _CONNECTION_STRING.search(text):
        raise ValueError(
            "The storage looks like a mistyped URL or a connection string. Give a URL, such as "
            "postgresql://user@host/database, or sqlite:///path if it is a file."
        )


def _parsed(text: str) -> URL:
    from sqlalchemy import exc, make_url

    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        url = None  # raised below, since the parser's error quotes the text and would be chained
    if url is None or _is_ambiguous(text, url):
        raise ValueError(
            "The storage is not a database URL, such as postgresql://user:password@host/database. "
            "In a password, write @ as %40, ? as %3F and & as %26."
        )
    return url


def _is_ambiguous(text: str, url: URL) -> bool:
    """Whether a piece of a password may have been parsed as something else."""
    for key, values in url.normalized_query.items():
        if key in _SAFE_OPTIONS and re.search("[=;]", "".join(values)):
            return True
    if url.get_backend_name() == "sqlite":
        return bool(url.host or url.username or "://" in (url.database or ""))
    if not _ONE_LOGIN.fullmatch(text):
        return True
    login = text.rpartition("@")[0]
    if re.search(r"\?\w+=", login):  # the @ is in an option: db:5432/x?password=a@b
        return True
    return any(re.search("[=;:]", _as_meant(name)) for name in _odd_names(url))


def _odd_names(url: URL) -> list[str]:
    """Those of a server's user, host and database that are not plain names."""
    if url.get_backend_name() == "sqlite":
        return []
    names = [url.username, url.database]
    try:
        ipaddress.ip_address(url.host or "")
    except ValueError:
        names.append(url.host)
    return [name for name in names if name and not _PLAIN_NAME.fullmatch(name)]


def _as_meant(text: str) -> str:
    """With escaped and full-width marks as the plain ones."""
    return unicodedata.normalize("NFKC", unquote(text))


def _without_braces(url: str) -> str:
    """Optuna takes a URL for a template, and SQLAlchemy undoes these escapes."""
    return url.replace("{", "%7B").replace("}", "%7D")
