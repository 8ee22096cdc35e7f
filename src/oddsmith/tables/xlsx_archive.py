"""What fastexcel does not give or cannot take in an xlsx file: merged cells, and Excel's newer error values."""

import io
import re
import zipfile
from typing import NamedTuple
from xml.etree import ElementTree

from oddsmith.tables.paths import check_unpacked

_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+)([0-9]+):[A-Z]+([0-9]+)""")
_NEWER_ERROR = re.compile(
    rb"v>#(?:SPILL!|CALC!|FIELD!|BLOCKED!|CONNECT!|BUSY!|UNKNOWN!|PYTHON!|GETTING_DATA)<"
)


class MergedRange(NamedTuple):
    """The first column and the rows of some merged cells, each from 0."""

    column: int
    first: int
    last: int


def inspect_archive(content: bytes) -> tuple[bytes, dict[str, list[MergedRange]]]:
    """The workbook with #VALUE! for each error that fastexcel refuses, and each sheet's cells that span rows."""
    merged, mended = {}, {}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()))
        for sheet, member in _sheet_members(archive).items():
            xml = archive.read(member)
            merged[sheet] = _merged_ranges(xml)
            if _NEWER_ERROR.search(xml):
                mended[member] = _NEWER_ERROR.sub(b"v>#VALUE!<", xml)
        if not mended:
            return content, merged
        with zipfile.ZipFile(rewritten := io.BytesIO(), "w") as copy:
            for member in archive.namelist():
                copy.writestr(member, mended.get(member) or archive.read(member))
    return rewritten.getvalue(), merged


def _sheet_members(archive: zipfile.ZipFile) -> dict[str, str]:
    """None if the archive is no xlsx workbook, which fastexcel then reads or refuses."""
    try:
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    except (KeyError, ElementTree.ParseError):
        return {}
    targets = {
        relation.get("Id"): "xl/" + relation.get("Target", "").removeprefix("/xl/") for relation in relations
    }
    members = {
        sheet.get("name", ""): targets.get(value, "")
        for sheet in sheets
        for attribute, value in sheet.items()
        if attribute.endswith("}id")
    }
    return {sheet: member for sheet, member in members.items() if member in archive.namelist()}


def _merged_ranges(xml: bytes) -> list[MergedRange]:
    ranges = []
    for letters, first, last in _MERGED.findall(xml, max(xml.rfind(b"sheetData"), 0)):
        column = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
        if first != last:
            ranges.append(MergedRange(column - 1, int(first) - 1, int(last) - 1))
    return ranges
