"""A table's name as a file's name, and back."""

import re
import unicodedata

# What would leave the folder, hide the file, or be refused by Windows; and the escape itself.
UNSAFE = re.compile(r'[/\\:*?"<>|\x00-\x1f]|^[.~]|%(?=[0-9A-F]{2})')


def file_stem(table: str) -> str:
    return UNSAFE.sub(lambda unsafe: f"%{ord(unsafe[0]):02X}", table)


def table_name(stem: str) -> str:
    name = re.sub("%([0-7][0-9A-F])", lambda escape: chr(int(escape[1], 16)), stem)
    return unicodedata.normalize("NFC", name if file_stem(name) == stem else stem)
