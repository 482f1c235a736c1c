"""URLs, and keeping their secrets out of messages and outputs."""

import re

_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]{1,15}://"
# After a colon that starts no port, a password may hold anything, even a slash or a space.
_USER = re.compile(r"(?<=://)(?:[^/\s:\[]*:(?!\d+(?:[/?\s]|$))(?:(?!://).)*@|[^/\s]*@)")
_ONE_SLASH = re.compile(r"\b((?:rtsp|rtmp|http|ftp)s?:/)(?!/)", re.IGNORECASE)  # a typo, or a URL that was made a Path
_URL = re.compile(_SCHEME + r"\S+")
_QUERY_VALUE = re.compile(r"(?<=[?&])(?:([^=&]*)=)?[^&]*")
_PATH_SECRET = re.compile(r"(password|passwd|pwd|token)=[^/?]*?(?=[_&;]channel=|[/?]|$)", re.IGNORECASE)
_HARMLESS_KEYS = {"camera", "channel", "file", "name", "path", "profile", "resolution", "scene", "stream", "subtype"}


def is_url(name: str) -> bool:
    return re.match(_SCHEME, name) is not None


def without_secrets(text: str) -> str:
    """A URL, or a message that holds some, without users and passwords, and with *** for the values in a query."""
    text = _ONE_SLASH.sub(r"\1/", text)
    return _URL.sub(_without_query, _USER.sub("", text)) if "://" in text else text


def _without_query(match: re.Match[str]) -> str:
    url = match[0].rstrip(".,:;)'\"")
    place, mark, query = url.partition("?")
    return _PATH_SECRET.sub(r"\1=***", place) + _QUERY_VALUE.sub(_hidden, mark + query) + match[0][len(url) :]


def _hidden(match: re.Match[str]) -> str:
    if match[1] is None:
        return "***"
    return match[0] if match[1].lower() in _HARMLESS_KEYS else f"{match[1]}=***"
