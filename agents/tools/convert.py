"""A script: turns the document or image on standard input into text, in a process with limits.

Arguments: KIND MEMORY. It prints JSON: {"text": ...}, {"image": ...} or {"error": ...}.
It runs where the rest of this package cannot be seen, so it imports none of it.
"""

import base64
import csv
import datetime
import io
import json
import os
import resource
import sys
from contextlib import suppress
from typing import Any

MAX_TEXT = 4_000_000  # characters
IMAGE_SIDE = 1568
IMAGE_BYTES = 1_000_000
# On a few accented letters the detector cannot tell Western code pages apart, so it gets one.
ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "cp932", "gb18030", "cp949"),
)


class Unreadable(Exception):
    pass


def decoded(data: bytes) -> str:
    import chardet

    found = chardet.detect(data, include_encodings=ENCODINGS, max_bytes=len(data))["encoding"]
    text = data.decode(found) if found else "\0"
    if "\0" in text:
        raise Unreadable("it is a binary file of an unknown kind, or text with stray NUL bytes")
    return f"[Not UTF-8. Read as {found}, a guess: say so if letters look wrong.]\n{text}"


def document(data: bytes) -> str:
    import anydoc

    kind = anydoc.format_from_bytes(data)
    if kind is None:
        return decoded(data)
    if kind == "xlsx" and b"xl/workbook.xml" in data:
        return workbook(data)
    try:
        text = anydoc.to_markdown_bytes(data, kind, ocr="reject")
    except anydoc.EncryptedError:
        raise Unreadable("it has a password. Ask for a copy without one") from None
    except anydoc.NeedsOcrError as error:
        pages = ", ".join(map(str, error.pages[:20]))
        raise Unreadable(f"it has scanned pages ({pages}). Ask for them as images") from None
    if kind in ("xlsx", "ods"):
        warning = "Numbers are rounded as displayed, and hidden rows and columns may be missing."
        return f"[{warning} For exact values, ask for the file as .xlsx.]\n{text}"
    return text


def workbook(data: bytes) -> str:
    """Not through anydoc, which rounds numbers and drops hidden rows and unsaved formulas."""
    import openpyxl

    formulas = openpyxl.load_workbook(io.BytesIO(data))
    values = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
    return "\n".join(sheet_text(sheet, values[sheet.title]) for sheet in formulas.worksheets)


def sheet_text(sheet: Any, values: Any) -> str:
    from openpyxl.utils import get_column_letter as letter

    rows: dict[int, dict[int, str]] = {}
    # iter_rows would create every empty cell up to the furthest one that has a format.
    for (row, column), cell in sheet._cells.items():
        if cell.value is not None:
            rows.setdefault(row, {})[column] = cell_text(cell, values.cell(row, column))
    columns = sorted({column for cells in rows.values() for column in cells})
    hidden = [size for size in sheet.column_dimensions.values() if size.hidden]
    heads = [
        letter(column) + " (hidden)" * any(size.min <= column <= size.max for size in hidden)
        for column in columns
    ]
    text = io.StringIO()
    text.write(f"## Sheet: {sheet.title}{' (hidden)' * (sheet.sheet_state != 'visible')}\n")
    if sheet.merged_cells:
        text.write(f"Merged cells: {sheet.merged_cells}\n")
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["row", *heads] if rows else ["(empty)"])
    for row, cells in sorted(rows.items()):
        label = f"{row}{' (hidden)' * sheet.row_dimensions[row].hidden}"
        table.writerow([label, *(cells.get(column, "") for column in columns)])
    return text.getvalue()


def cell_text(cell: Any, saved: Any) -> str:
    value = saved.value
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    if isinstance(value, float):
        value = f"{value:.15g}"  # all the digits that a spreadsheet keeps
    if saved.data_type == "n" and value is not None and "%" in saved.number_format:
        value = f"{value} (shown as %)"
    if cell.data_type != "f":
        return str(value)
    formula = getattr(cell.value, "text", cell.value)
    if value is None and saved.data_type == "n":
        return f"{formula} (not calculated)"
    return f"{'' if value is None else value} ({formula})"


def image(data: bytes) -> str:
    from PIL import Image, ImageOps

    opened = Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF"))
    opened.thumbnail((IMAGE_SIDE, IMAGE_SIDE))
    upright = ImageOps.exif_transpose(opened).convert("RGBA")
    flat = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")
    for kind, quality in (("png", 0), ("jpeg", 85), ("jpeg", 40)):
        flat.save(saved := io.BytesIO(), kind, quality=quality)
        if saved.tell() <= IMAGE_BYTES:
            break
    return f"data:image/{kind};base64,{base64.b64encode(saved.getvalue()).decode()}"


def convert(kind: str, data: bytes) -> dict[str, str]:
    try:
        if kind == "image":
            return {"image": image(data)}
        text = document(data)
    except Unreadable as error:
        return {"error": str(error)}
    except MemoryError:
        return {"error": "it is too large to show"}
    except Exception as error:
        return {"error": f"it is damaged, or of a kind that cannot be read ({error!s:.200})"}
    if len(text) > MAX_TEXT:
        note = f"[Only the first {MAX_TEXT:,} of {len(text):,} characters can be shown.]\n"
        text = note + text[:MAX_TEXT]
    return {"text": text}


def main(kind: str, memory: str) -> None:
    with suppress(ValueError, OSError):  # macOS refuses it; the watchdog still applies
        resource.setrlimit(resource.RLIMIT_DATA, (int(memory), int(memory)))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # libraries' warnings are not part of the reply
    reply = json.dumps(convert(kind, sys.stdin.buffer.read()), ensure_ascii=False)
    sys.stdout.buffer.write(reply.encode(errors="replace"))


if __name__ == "__main__":
    main(*sys.argv[1:])
