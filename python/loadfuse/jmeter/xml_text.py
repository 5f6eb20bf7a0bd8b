"""What a strict XML parser would refuse in the files that JMeter writes."""

import re

DECLARATION = re.compile(rb"<\?xml\s[^<>\n]*>")
_REFERENCE = re.compile(rb"&#(?:x([0-9a-fA-F]{1,4})|([0-9]{1,5}));")


def without_forbidden_references(xml: bytes) -> bytes:
    """A reference such as `&#x0;` becomes as many question marks, so offsets into the document hold."""
    return _REFERENCE.sub(_allowed, xml)


def _allowed(reference: re.Match[bytes]) -> bytes:
    code = int(reference[1], 16) if reference[1] else int(reference[2])
    is_control = code < 0x20 and code not in b"\t\n\r"
    forbidden = is_control or 0xD800 <= code <= 0xDFFF or code in (0xFFFE, 0xFFFF)
    return b"?" * len(reference[0]) if forbidden else reference[0]
