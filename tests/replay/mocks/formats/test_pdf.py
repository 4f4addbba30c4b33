import io

import pypdf
import pytest
from pypdf.annotations import Text
from pypdf.generic import NameObject, TextStringObject
from reportlab.pdfgen.canvas import Canvas

from support.documents import HOSTILE, MARKER, assert_marker_goes, upset_copies
from support.formats import decoded, written
from support.leaks import holds
from tracemask.replay.mocks.formats import Parts


def texts(data):
    return [page.extract_text() for page in pypdf.PdfReader(io.BytesIO(data), strict=True).pages]


def saved(writer):
    writer.write(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.fixture(scope="module")
def invoice():
    canvas = Canvas(buffer := io.BytesIO())
    for lines in ([f"Bill to: {MARKER}", "Total (net): €4,318.20", "  Zoë \\ Müller "], [], ["Page 3"]):
        canvas.rect(10, 10, 50, 50)
        for number, line in enumerate(lines):
            canvas.drawString(72, 720 - 20 * number, line)
        canvas.showPage()
    canvas.save()
    writer = pypdf.PdfWriter(clone_from=buffer)
    writer.add_metadata({"/Author": MARKER, "/Producer": MARKER, f"/{MARKER}": MARKER})
    writer.add_attachment(MARKER, MARKER.encode())
    writer.add_outline_item(title=MARKER, page_number=0)
    writer.add_annotation(0, Text(rect=(0, 0, 9, 9), text=MARKER))
    writer.root_object[NameObject("/Lang")] = TextStringObject(MARKER)
    return saved(writer)


def test_pypdf_reads_the_copy_as_it_reads_the_original(invoice):
    node = decoded(invoice, "invoice.pdf")
    assert node.content["pages"][1:] == [None, ["Page 3"]]
    assert texts(written(node)) == texts(invoice)
    assert pypdf.PdfReader(io.BytesIO(written(node))).metadata.author == MARKER


def test_the_writer_holds_no_text(invoice):
    assert_marker_goes(decoded(invoice))


@pytest.mark.parametrize(
    "lines",
    [
        ["Łódź", "Привет, мир", "請求書 😀", "a\xa0b\tc", "ﬁ", "é" * 300 + "終"],
        ["שלום עולם", "Total: مرحبا 12", "א"],
        ["one", "", "", "two", " ", "three"],
        ["ends with a break", ""],
        HOSTILE.split("\n"),
        [f") Tj ET {number}" for number in range(500)],
    ],
)
def test_lines_are_extracted_as_they_were_written(invoice, lines):
    assert texts(decoded(invoice).write(Parts(pages=[lines]))) == ["\n".join(lines)]


def test_any_changed_tree_opens(invoice):
    assert len({str(texts(copy)) for copy in upset_copies(decoded(invoice))}) > 10


def test_missing_metadata_stays_missing():
    writer = pypdf.PdfWriter()
    writer.add_blank_page(100, 100)
    writer.metadata = None
    assert pypdf.PdfReader(io.BytesIO(written(decoded(saved(writer))))).metadata is None


@pytest.mark.parametrize("password", ["", "secret"])
def test_an_encrypted_file_is_blanked_with_that_reason(invoice, password):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(invoice))
    writer.encrypt(password, "owner", algorithm="AES-128")
    node = decoded(saved(writer))
    assert node.blanked == "is encrypted"
    assert not holds(written(node), MARKER)


def test_a_damaged_file_is_not_quoted_in_a_log(invoice, caplog):
    damaged = MARKER.encode() + invoice
    pypdf.PdfReader(io.BytesIO(damaged))
    assert MARKER[:5] in caplog.text
    caplog.clear()
    assert decoded(damaged, "a.pdf").format == "PDF"
    assert not caplog.text
