import base64
import datetime
import io

import pytest

from agents.tools.documents import Documents
from agents.tools.tool import ToolError
from tests.tools.sandboxes import KINDS, sandbox_of

TABLE = 'Umsätze 2024\r\n\r\nName;Betrag\r\nMüller;1.234,50\r\n"José; Zoë";£5 €\r\n'


@pytest.fixture
def documents():
    return Documents(None)


def saved(save):
    save(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le"])
async def test_a_table_keeps_every_character(documents, encoding):
    text = await documents.text(TABLE.encode(encoding), "sales.csv")
    if not encoding.startswith("utf-8"):
        note, text = text.split("\n", 1)
        assert "Not UTF-8" in note
    assert text == TABLE


async def test_a_workbook_hides_and_rounds_nothing(documents):
    import openpyxl

    book = openpyxl.Workbook()
    sheet = book.active
    for row in (["Sales"], [], ["a, b", 1.256, datetime.date(2024, 2, 1)], ["c", 2, 0.125]):
        sheet.append(row)
    sheet["B5"] = "=SUM(B3:B4)"
    sheet.merge_cells("A1:C1")
    sheet["B3"].number_format, sheet["C4"].number_format = "0.0", "0%"
    sheet.row_dimensions[4].hidden = sheet.column_dimensions["C"].hidden = True
    book.create_sheet("Old").sheet_state = "hidden"
    assert (await documents.text(saved(book.save), "misnamed.csv")).splitlines() == [
        "## Sheet: Sheet",
        "Merged cells: A1:C1",
        "row,A,B,C (hidden)",
        "1,Sales,,",
        '3,"a, b",1.256,2024-02-01',
        "4 (hidden),c,2,0.125 (shown as %)",
        "5,,=SUM(B3:B4) (not calculated),",
        "",
        "## Sheet: Old (hidden)",
        "(empty)",
    ]


async def test_a_formula_comes_with_its_saved_value(documents):
    import xlsxwriter

    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        book.add_worksheet().write_formula("A1", "=1+2", value=3)
    assert "1,3 (=1+2)" in await documents.text(buffer.getvalue(), "a.xlsx")


@pytest.mark.parametrize("name", KINDS)
async def test_documents_are_read_in_the_sandbox(name, tmp_path):
    import docx
    import pptx
    from reportlab.pdfgen.canvas import Canvas

    words = "The total is 42"
    (letter := docx.Document()).add_paragraph(words)
    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = words
    (page := Canvas("")).drawString(72, 720, words)
    documents = Documents(await sandbox_of(name, tmp_path))
    for data in (saved(letter.save), saved(deck.save), page.getpdfdata()):
        assert words in await documents.text(data, "download")


@pytest.mark.parametrize("data", [b"%PDF-1.7\nbroken", b"PK\x03\x04\0\0\xff", bytes(range(256))])
async def test_what_cannot_be_read_says_so(documents, data):
    with pytest.raises(ToolError, match="Cannot read report: it is"):
        await documents.text(data, "report")


async def test_an_image_is_scaled_down(documents):
    from PIL import Image

    data = saved(lambda buffer: Image.new("RGB", (3136, 100), "red").save(buffer, "png"))
    kind, encoded = (await documents.image(data, "a.png")).split(",")
    shown = Image.open(io.BytesIO(base64.b64decode(encoded)))
    assert kind == "data:image/png;base64" and shown.size == (1568, 50)
    assert shown.getpixel((0, 0)) == (255, 0, 0)
    with pytest.raises(ToolError, match="Cannot read"):
        await documents.image(b"no picture", "a.png")
