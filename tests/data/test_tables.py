import csv
import json

import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from trustai.data.tables import Source, read_table
from trustai.errors import InputError

ROWS = [{"scene name": "a", "request": 'say "hi", twice'}, {"scene name": "7", "request": "café; bitte"}]
CLEAN = {"id": ["0", "1"], "scene": ["a", "7"], "request": [row["request"] for row in ROWS]}
CSV = 'scene name,request\na,"say ""hi"", twice"\n7,café; bitte\n'


def read(path, **options):
    columns = {"id": "id", "scene": "scene name", "request": "request"}
    return read_table(Source(**{"path": path, "columns": columns, "files": []} | options)).columns


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", CSV),
        ("t.CSV", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("t.csv", CSV.replace("\n", "\r")),
        ("t.csv", 'sep=;\nScene_Name ; REQUEST\na;"say ""hi"", twice"\n7;"café; bitte"\n'),
        ("t.csv", "My tasks, 2025\n\n" + CSV.replace("\n", "\n\n,\n")),
        ("t.csv", ',scene name,request,\n0, a , "say ""hi"", twice",\n1,7,café; bitte,,\n'),
        ("t.tsv", 'scene name\trequest\na\tsay "hi", twice\n7\tcafé; bitte'),
        ("t.csv", 'scene name\trequest\na\tsay "hi", twice\n7\tcafé; bitte'),
        ("t.csv", '"scene name";"request"\n"a";"say ""hi"", twice"\n7;"café; bitte"\n'),
        ("t.json", json.dumps(ROWS)),
        ("t.json", json.dumps({"version": 1, "tasks": ROWS})),
        ("t.json", json.dumps({"scene name": ["a", 7], "request": CLEAN["request"]})),
        ("t.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS))),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read(tmp_path / name) == CLEAN


def test_parquet_and_workbooks(tmp_path):
    pl.DataFrame(ROWS).write_parquet(tmp_path / "t[1].parquet")
    assert read(tmp_path / "t[1].parquet") == CLEAN

    def workbook(*sheets):
        with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
            book.add_worksheet("Notes").write(0, 0, "Read me")
            book.add_worksheet("Empty")
            for sheet in map(book.add_worksheet, sheets):
                sheet.write(0, 0, "A title")
                for row, cells in [(2, ["Scene Name", "Request"]), (3, ROWS[0].values()), (5, [7, "café; bitte"])]:
                    sheet.write_row(row, 1, cells)
        return tmp_path / "t.xlsx"

    assert read(workbook("Tasks")) == read(workbook("Old", "New"), sheet="New") == CLEAN
    with pytest.raises(InputError, match=r"several sheets \('Old', 'New'\)"):
        read(tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "is empty"),
        ("t.json", b"[]", "is empty"),
        ("t.csv", b"scene name,request\n\n", "header but no rows"),
        ("t.csv", b"scene name;reqest\na;b\n", r"no column 'request'. Did you mean 'reqest'\?"),
        ("t.csv", b"scene name,request\na,b\nc,one, two\n", "line 3: there are 3 cells under 2 headers"),
        ("t.csv", b'scene name,request\na,"b\nc,d\n', "line 2: unexpected end"),
        ("t.csv", b"scene name,request\na,b\nc,\n", "line 3: 'request' is empty"),
        ("t.csv", b"scene name,request,request\na,b,c\n", "2 columns named 'request'"),
        ("t.csv", b"id,scene name,request\n1,a,b\n1,c,d\n", "line 3: the id '1' is also on line 2"),
        ("t.csv", CSV.encode("cp1252"), "not UTF-8"),
        ("t.csv", CSV.encode("utf-16"), "not UTF-8"),
        ("t.jsonl", b'{"scene name": "a", "request": "b"}\n{oops\n', "line 2: not valid JSON"),
        ("t.jsonl", b'{"scene name": "a", "request": ["b"]}', "should be text, not a list"),
        ("t.jsonl", b'{"scene name": "a", "request": "\\ud83d"}', "half of a character"),
        ("t.json", b"[" * 100_000, "nested too deeply"),
        ("t.xlsx", b"not a workbook", "cannot be read as a workbook"),
        ("t.parquet", b"not parquet", "cannot be read as Parquet"),
        ("t.docx", b"", "is not a table"),
    ],
    ids=lambda value: None if isinstance(value, str) else "",
)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)


def test_files_are_relative_to_the_table_and_only_rows_within_the_limit_count(tmp_path):
    (tmp_path / "pictures").mkdir()
    (tmp_path / "pictures" / "a.png").touch()
    (table := tmp_path / "t.csv").write_text("scene name,request\npictures\\a.png,x\nb.png,y\n")
    assert read(table, files=["scene"], limit=1)["request"] == ["x"]
    with pytest.raises(InputError, match=r"line 3: there is no file 'b\.png'"):
        read(table, files=["scene"])


CELLS = st.text(alphabet='ab,;\t|"\n é${}=').map(str.strip).filter(bool)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_any_text_survives_any_separator(tmp_path, rows, separator):
    with (tmp_path / "t.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("scene name", "request"), *rows])
    table = read(tmp_path / "t.csv")
    assert list(zip(table["scene"], table["request"], strict=True)) == rows


def test_a_title_that_reads_like_the_header_never_makes_the_header_a_row(tmp_path):
    (path := tmp_path / "t.csv").write_text("Text\n\ntext\nA sentence.\n")
    with pytest.raises(InputError, match="repeats the header, or the title above it"):
        read(path, columns={"text": "text"})
