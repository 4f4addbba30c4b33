import io
import sys
import zipfile

import docx
import pytest
from docx.enum.style import WD_STYLE_TYPE

from support.documents import HOSTILE, MARKER, assert_marker_goes, replacing, upset_copies
from support.formats import decoded, written


def saved(document):
    document.save(buffer := io.BytesIO())
    return buffer.getvalue()


def seen(container):
    if isinstance(container, bytes):
        document = docx.Document(io.BytesIO(container))
        section, properties = document.sections[0], document.core_properties
        return seen(document), seen(section.header), seen(section.footer), properties.author, properties.created
    return [
        [[(cell.text, [len(inner.rows) for inner in cell.tables]) for cell in row.cells] for row in block.rows]
        if hasattr(block, "rows")
        else (block.style.name, block.text)
        for block in container.iter_inner_content()
    ]


@pytest.fixture(scope="module")
def report():
    document = docx.Document()
    document.add_heading(f"Fees of {MARKER}", 2)
    paragraph = document.add_paragraph(" Zoë\towes\n終 ")
    document.add_comment(paragraph.add_run(MARKER), MARKER, author=MARKER, initials=MARKER)
    document.styles.add_style(f"{MARKER} clause", WD_STYLE_TYPE.PARAGRAPH)
    document.styles.add_style(f"{MARKER} unused", WD_STYLE_TYPE.TABLE)
    document.styles["Heading 2"].font.name = MARKER
    document.add_paragraph("target", f"{MARKER} clause")
    table = document.add_table(3, 2, f"{MARKER} unused")
    table.cell(0, 0).merge(table.cell(0, 1)).text = "merged"
    table.cell(1, 0).text, table.cell(1, 1).text = MARKER, "target"
    table.cell(2, 0).add_table(1, 1).cell(0, 0).text = MARKER
    document.add_paragraph("")
    document.add_table(1, 1)
    document.add_paragraph("last", "List Bullet")
    document.sections[0].header.paragraphs[0].text = document.sections[0].footer.paragraphs[0].text = MARKER
    document.sections[0].first_page_header.paragraphs[0].text = MARKER
    document.part.relate_to(f"https://{MARKER}.example", docx.opc.constants.RELATIONSHIP_TYPE.HYPERLINK, True)
    for name in ("author", "title", "comments", "keywords", "last_modified_by", "category"):
        setattr(document.core_properties, name, MARKER)
    return saved(document)


def test_python_docx_reads_the_copy_as_it_reads_the_original(report):
    assert seen(written(decoded(report, "fees.docx"))) == seen(report)


def test_the_writer_holds_no_text_and_no_time(report):
    with zipfile.ZipFile(io.BytesIO(assert_marker_goes(decoded(report)))) as archive:
        assert {member.date_time[0] for member in archive.infolist()} == {1980}


def test_a_table_is_rows_of_cells(report):
    assert decoded(report).content["body"][0]["table"].rows[:2] == [["merged", "merged"], [MARKER, "target"]]


def test_any_changed_tree_opens(report):
    assert len({str(seen(copy)) for copy in upset_copies(decoded(report), 30)}) > 20


def test_hostile_text_stays_text(report):
    copy = docx.Document(io.BytesIO(written(decoded(report), replacing("target", HOSTILE))))
    assert copy.paragraphs[2].text == copy.tables[0].cell(1, 1).text == HOSTILE


def test_a_built_in_style_is_there_only_if_the_original_has_it():
    document = docx.Document()
    document.styles["Table Grid"].delete()
    copy = docx.Document(io.BytesIO(written(decoded(saved(document)))))
    assert copy.add_heading("More").style.name == "Heading 1"
    with pytest.raises(KeyError, match="Table Grid"):
        copy.add_table(1, 1, "Table Grid")


def test_a_missing_library_is_named(report, monkeypatch):
    monkeypatch.setitem(sys.modules, "docx", None)
    assert "python-docx" in decoded(report).blanked
