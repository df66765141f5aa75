import base64
import csv
import gzip
import io
import json
import os
import sys
import time
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import headscope
from headscope.cli import cli
from headscope.model.tables import excel, source
from headscope.model.tables.reader import read_table
from headscope.model.tables.source import FileSource
from headscope.model.tables.table import TableOptions

CLEAN = ["Birds sing.", 'Hi, "you"; é']
ROWS = [["id", "text"], [1, CLEAN[0]], [2, CLEAN[1]]]
AMBIGUOUS = "id,type,message\n1,text,Birds sing.\n2,text,Dogs bark."
CONLLU = """# newdoc
# sent_id = a
# text = Birds sing.
1\tBirds\tbird\tNOUN\t_\t_\t2\tnsubj\t_\t_
2\tsing\tsing\tVERB\t_\t_\t0\troot\t_\tSpaceAfter=No
3\t.\t.\tPUNCT\t_\t_\t2\tpunct\t_\t_

1\tVamos\tir\tVERB\t_\t_\t0\troot\t_\t_
2-3\tal\t_\t_\t_\t_\t_\t_\t_\t_
2\ta\ta\tADP\t_\t_\t4\tcase\t_\t_
3\tel\tel\tDET\t_\t_\t4\tdet\t_\t_
3.1\tgran\tgran\tADJ\t_\t_\t_\t_\t4:amod\t_
4\tmar\tmar\tNOUN\t_\t_\t1\tobl\t_\tSpaceAfter=No
5\t.\t.\tPUNCT\t_\t_\t1\tpunct\t_\t_
"""


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(columns, **options):
    pq.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue()


def opened(name, content, **options):
    data = content.encode() if isinstance(content, str) else content
    return read_table(FileSource(name, lambda: io.BytesIO(data)), TableOptions(**options))


def texts(name, content, **options):
    return [row.problem or row.text for row in opened(name, content, **options).rows()]


def sent(name, data):
    return {"name": name, "file": base64.b64encode(data).decode()}


def short(value):
    return "file" if isinstance(value, bytes) else str(value)[:30]


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.txt", '\ufeffBirds sing. \r\n\r\nHi, "you"; é', {}),
        ("a.txt", 'Birds\xa0sing.\rHi, "you"; é\r', {}),
        ("a.csv", 'id,text\n1,Birds sing.\n2,"Hi, ""you""; é"\n', {}),
        ("a.csv", 'id, text\n1, Birds sing.\n2, "Hi, ""you""; é"\n', {}),
        ("a.csv", 'Birds, as of May\nid,text\n1,Birds sing.\nid,text\n2,"Hi, ""you""; é"\n', {"header": 2}),
        (
            "a.CSV",
            '\ufeffMy corpus;;\r\n\r\nId; Review ;\r\n1;Birds sing.;\r\n;;\r\n2;"Hi, ""you""; é";\r\n',
            {"column": "review"},
        ),
        ("a.csv", 'sep=;\r\nid;text\r\n1;Birds sing.\r\n2;"Hi, ""you""; é"\r\n', {}),
        ("a.csv", 'id,type,message\n1,text,Birds sing.\n2,text,"Hi, ""you""; é"', {"column": "message"}),
        ("a.csv", 'text\nBirds sing.\nHi, "you"; é\n', {}),
        ("a.csv", 'Birds sing.\nHi, "you"; é\n', {}),
        ("a.csv", 'Birds sing.\r\n"Hi, ""you""; é"\r\n', {}),
        ("a.csv", 'review\nBirds sing.\nHi, "you"; é\n', {"header": 1}),
        ("a.tsv", 'sentence\tlabel\nBirds sing.\t1\nHi, "you"; é\t0\n', {}),
        ("a.tsv", '"id"\t"text"\n1\t"Birds sing."\n2\t"Hi, ""you""; é"\n', {}),
        ("a.tsv", 'x\t1\t\tBirds sing.\ny\t0\t*\tHi, "you"; é\n', {"column": "4"}),
        ("a.txt", 'id\ttext\r\n1\tBirds sing.\r\n2\t"Hi, ""you""; é"\r\n', {"quoted": True}),
        ("a.txt", 'My corpus\n\nid,text\n1,Birds sing.\n2,"Hi, ""you""; é"\n', {}),
        ("a.jsonl", '{"Text": "Birds sing."}\n\n{"id": 2, "Text": "Hi, \\"you\\"; \\u00e9"}', {}),
        ("a.json", json.dumps([{"text": text} for text in CLEAN], indent=2), {}),
        ("pasted.csv", json.dumps(CLEAN), {}),
        ("pasted", "\n".join(json.dumps({"sentence": text}) for text in CLEAN), {}),
        ("a.csv.gz", gzip.compress('id,text\n1,Birds sing.\n2,"Hi, ""you""; é"\n'.encode()), {}),
        (
            "a.parquet",
            parquet({"ids": [[1], [2]], "text": CLEAN, "at": pa.array([1, 2], pa.timestamp("ns"))}),
            {},
        ),
        ("shard", gzip.compress(parquet({"text": pa.array(CLEAN).dictionary_encode()})), {}),
        ("a.xlsx", workbook(About=[["Made in May."]], Data=[["My corpus"], [], *ROWS, [None, " "]]), {}),
        ("a.xlsx", workbook(Train=[["text"], ["No."]], Test=ROWS), {"sheet": "Test"}),
    ],
    ids=short,
)
def test_files_as_people_save_them_give_the_same_rows(name, content, options):
    assert (texts(name, content, **options), opened(name, content, **options).notes) == (CLEAN, ())


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "a\nb\né".encode("cp1252"), "not UTF-8 text at line 3"),
        ("a.txt", "abc".encode("utf-16-le"), "not UTF-8"),
        ("a.csv", "id,review\n1,a\n", "it has “id”, “review”. Name the column"),
        ("a.csv", AMBIGUOUS, "it has “id”, “type”, “message”. Name the column"),
        ("a.csv", "type,message\ntext,hello\n", "it has “type”, “message”. Name the column"),
        ("a.csv", AMBIGUOUS.partition("\n")[2], "no header, so its columns go by their numbers, from 1 to 3"),
        ("a.csv", "review\nBirds sing.\n", "If line 1 is not the header"),
        ("a.csv", "text,text\na,b\n", "two columns “text”"),
        ("a.csv", 'text,id\n"open,1\nb,2\n', "from line 2"),
        ("a.csv", "a\x1b[31mb,c\n1,2\n", r"“a⟨U\+001B⟩\[31mb”"),
        ("a.txt", "1\tBirds sing.\n0\tDogs bark.\n", "Name the column.*set read_as to lines"),
        ("a.csv", "a," * 20_000, "more than 16,384 cells"),
        ("a.json", '{\n"rows": []\n}', "one JSON object"),
        ("a.json", '[\n{"text": "a"},\n]', "not JSON at line 2"),
        ("a.json", '```json\n[\n"a",\n"b"\n]\n```', "not JSON at line 1"),
        ("a.xlsx", workbook(Train=ROWS, Test=ROWS), "the sheets “Train”, “Test”. Name the sheet"),
        ("a.xlsx", workbook(Data=ROWS)[:900], "not a whole Excel workbook"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "Save it as .xlsx"),
        ("a.parquet", parquet({"text": CLEAN})[:-9], "not a whole Parquet file"),
        ("a.gz", gzip.compress(b"Birds sing.\n" * 99)[:-9], "not a whole gzip file"),
    ],
    ids=short,
)
def test_a_file_that_cannot_be_read_says_why(name, content, cause):
    with pytest.raises(headscope.HeadscopeError, match=cause):
        texts(name, content)


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
def test_prose_with_commas_is_not_taken_for_a_table(name):
    prose = ["Birds sing.", "Write a word, sentence, or paragraph.", "1,000 came; few left.", "Yes, it is."]
    assert texts(name, "\n".join(prose)) == prose


def test_an_unquoted_comma_is_never_read_as_half_a_text():
    assert "need quotes" in texts("a.csv", "text,label\nYes, it is,1\n")[0]


@pytest.mark.parametrize(
    ("rows", "wanted", "other"),
    [
        ('1\t"Stop," she said.', ['"Stop," she said.'], None),
        ('1\t"One\nand two"\n2\tThree', ["One\nand two", "Three"], None),
        (
            '1\t"Stop, she said.\n2\tHe said no."',
            ['"Stop, she said.', 'He said no."'],
            ["Stop, she said.\n2\tHe said no."],
        ),
        ('1\t"He said ""no""."', ['He said "no".'], ['"He said ""no""."']),
    ],
)
def test_a_tsv_is_read_as_it_fits_and_says_so_where_two_readings_do(rows, wanted, other):
    table = opened("a.tsv", content := f"id\ttext\n{rows}\n")
    assert texts("a.tsv", content) == wanted
    assert ["two ways, first on line 2" in note for note in table.notes] == [True] * bool(other)
    if other:
        assert texts("a.tsv", content, quoted=not table.quoted) == other


CELL = st.text('ab é猫,;|"\t\n', min_size=1).map(str.strip).filter(bool)


@given(st.lists(st.tuples(CELL, CELL), min_size=1, max_size=5), st.sampled_from(",;|\t"), st.booleans())
def test_whatever_a_spreadsheet_writes_is_read_back_or_has_a_note(rows, delimiter, windows):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator="\r\n" if windows else "\n").writerows(
        [("kind", "text"), *rows]
    )
    content = file.getvalue().encode("utf-8-sig" if windows else "utf-8")
    table = opened("a.csv", content)
    table = opened("a.csv", content, quoted=True) if table.notes else table
    assert [(row.cells["kind"], row.text) for row in table.rows()] == rows


@given(st.lists(st.text('ab ,"', min_size=1).map(str.strip).filter(bool), min_size=1, max_size=5))
def test_each_line_of_a_research_tsv_is_a_row(lines):
    table = opened("a.tsv", "id\ttext\n" + "".join(f"{id}\t{line}\n" for id, line in enumerate(lines)))
    found = [row.text for row in table.rows()]
    assert len(found) == len(lines)
    assert found == lines or table.notes


@pytest.mark.parametrize("name", ["a.conllu", "pasted"])
def test_conllu_gives_its_sentences(name):
    assert [(row.line, row.text, row.cells) for row in opened(name, CONLLU).rows()] == [
        (1, "Birds sing.", {"sent_id": "a"}),
        (8, "Vamos al mar.", {}),
    ]


def test_a_very_long_cell_is_read():
    assert texts("a.csv", f"id,text\n1,{'a' * 150_000}\n") == ["a" * 150_000]


@pytest.mark.parametrize(
    ("name", "library", "extra"),
    [("a.xlsx", "openpyxl", "excel"), ("a.parquet", "pyarrow.parquet", "parquet")],
)
def test_a_missing_extra_names_its_command(monkeypatch, name, library, extra):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(headscope.HeadscopeError, match=rf'pip install "\.\[{extra}\]"'):
        texts(name, b"")


def far_row():
    """A few bytes that stand for a million empty rows."""
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A1000000"] = "text", "Birds sing."
    book.save(file := io.BytesIO())
    return file.getvalue()


def padded_workbook():
    with zipfile.ZipFile(file := io.BytesIO(workbook(Data=ROWS)), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", bytes(9_000_000))
    return file.getvalue()


BOMBS = {
    "one line.gz": lambda: gzip.compress(b"a" * 1_000_000) * 1000,
    "many lines.gz": lambda: gzip.compress(b"a\n" * 1_000_000),
    "far row.xlsx": far_row,
    "padded.xlsx": padded_workbook,
    "repeated.parquet": lambda: parquet(
        {"text": pa.DictionaryArray.from_arrays([0] * 5000, ["a" * 200_000])}, store_schema=False
    ),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_small_file_that_unpacks_to_a_huge_one_is_refused(api, name):
    body, started = sent(name, BOMBS[name]()), time.process_time()
    assert "unpacks to more than 8 MB" in api("scan", 422, model="tiny-encoder", **body)["detail"]
    assert time.process_time() - started < 1


def long_workbook(rows):
    """Written as XML, which is far quicker than through openpyxl."""
    row = b'<row><c t="inlineStr"><is><t>it was big</t></is></c><c><v>1</v></c><c><v>2</v></c></row>'
    short = zipfile.ZipFile(io.BytesIO(workbook(Data=[["text", "id", "label"]])))
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in short.namelist():
            archive.writestr(name, short.read(name).replace(b"</row>", b"</row>" + row * rows))
    return file.getvalue()


@pytest.mark.parametrize(("call", "fields"), [("scan", {"model": "tiny-encoder"}), ("examples/read", {})])
def test_a_long_workbook_is_refused_before_it_is_parsed(api, monkeypatch, call, fields):
    body = sent("a.xlsx", long_workbook(42_000))
    monkeypatch.delattr(openpyxl, "load_workbook")
    assert "about 30,000 cells" in api(call, 422, **fields, **body)["detail"]


def test_a_request_holds_a_whole_scan_of_three_columns_and_a_local_workbook_may_be_longer(api, monkeypatch):
    assert api("corpus/read", **sent("a.xlsx", long_workbook(10_000)))["rows"] == 10_000
    monkeypatch.setattr(excel, "MOST_ELEMENTS", 0)
    assert texts("a.xlsx", workbook(Data=ROWS)) == CLEAN


@pytest.mark.parametrize(
    ("name", "content"), [("a.txt.gz", b"a" * 2000), ("a.json.gz", b"[" + b'"a",\n' * 400)], ids=short
)
def test_on_ones_own_machine_only_what_is_held_at_once_is_bounded(monkeypatch, name, content):
    monkeypatch.setattr(source, "MOST_IN_MEMORY", 1000)
    assert len(texts("a.txt.gz", gzip.compress(b"a\n" * 2000))) == 2000
    with pytest.raises(headscope.HeadscopeError, match="the most that is read at once"):
        texts(name, gzip.compress(content))


@pytest.mark.parametrize(
    ("call", "field"), [("scan", "text"), ("corpus/read", "text"), ("examples/read", "table")]
)
def test_too_many_lines_are_refused_before_they_are_read(api, call, field):
    assert "at most 100,000 lines" in api(call, 422, **{field: "a\n" * 900_000})["detail"]


def test_rest_previews_a_file_and_scans_and_examples_take_the_same_choices(api):
    file = sent("a.xlsx", workbook(Data=[["prompt", "answer"], ["it was too", 7], [None, "big"]]))
    preview = api("corpus/read", **file)
    assert (preview["columns"], preview["first"][0], preview["column"]) == (
        ["prompt", "answer"],
        {"line": 2, "cells": ["it was too", "7"]},
        None,
    )
    assert preview["question"] == api("scan", 422, model="tiny-encoder", **file)["detail"]
    assert api("scan", model="tiny-encoder", column="prompt", **file)["texts"] == {"2": "it was too"}
    found = api("examples/read", column="prompt", **file)
    assert [(each["text"], each["answer"]) for each in found["examples"]] == [("it was too", "7")]
    assert found["skipped"] == api("corpus/read", column="prompt", **file)["skipped"] != preview["skipped"]


def test_python_warns_of_a_second_reading_and_reads_a_pipe():
    reader, writer = os.pipe()
    os.write(writer, b'id\ttext\n1\t"it was big"\n')
    os.close(writer)
    with pytest.warns(UserWarning, match="two ways"):
        result = headscope.scan(f"/dev/fd/{reader}", "tiny-encoder")
    os.close(reader)
    assert (result.texts, len(result.notes)) == ({"2": "it was big"}, 1)


@pytest.mark.parametrize("command", ["scan", "experiment preview"])
def test_the_command_line_checks_the_whole_file_first_and_says_how_it_is_read(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (file := tmp_path / "a\x1b[2J.csv").write_bytes(
        b"id,prompt\n" + b"1,it was big\n" * 2000 + b"2,caf\xe9\n"
    )

    def run(*options):
        result = CliRunner().invoke(
            cli, [*command.split(), file.name, "--column", "prompt", *options], color=True
        )
        assert "\x1b" not in result.output
        return result.exit_code, result.stderr

    code, said = run("--model", "never/loaded")
    assert (code, "not UTF-8 text at line 2,002" in said) == (1, True)
    file.write_text('id,prompt\n1,"it was big\n')
    code, said = run("--model", "tiny-decoder", "--no-quoted")
    assert (code, 'the column “prompt”. The first text is “"it was big”' in said) == (0, True)
