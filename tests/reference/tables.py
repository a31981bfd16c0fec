"""Writes the fixtures in tables/ with pandas, openpyxl, xlwt, odfpy and pyarrow."""

import datetime
import decimal
import io
import lzma
import uuid
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import xlwt
from odf import opendocument
from odf import table as odf_table
from odf import text as odf_text

OUTPUT_DIRECTORY = Path(__file__).with_name("tables")
ROW_COUNT = 12


def build_clinic_table() -> pd.DataFrame:
    row_indices = range(ROW_COUNT)
    return pd.DataFrame(
        {
            "age": [30 + 7 * row % 11 for row in row_indices],
            "dose": [None if row == 2 else row / 4 - 1 for row in row_indices],
            "ward": [None if row == 5 else ["Köln", "None", "a, b"][row % 3] for row in row_indices],
            "seen": [pd.Timestamp(1969, 12, 30) + pd.Timedelta(hours=12 * row) for row in row_indices],
            "outcome": [float(row % 2) for row in row_indices],
        },
        index=[100 + row * row for row in row_indices],
    )


def write_workbook(table: pd.DataFrame) -> None:
    path = OUTPUT_DIRECTORY / "clinic.xlsx"
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame({"note": ["made up"]}).to_excel(writer, sheet_name="Notes", index=False)
        table.to_excel(writer, sheet_name="Cases", startrow=2, startcol=1)
    workbook = openpyxl.load_workbook(path)
    workbook["Cases"]["B1"] = "Clinic cases"
    workbook.save(path)


def build_typed_table() -> pa.Table:
    return pa.table(
        {
            "unsigned": pa.array([4_000_000_000, 1], pa.uint32()),
            "half": pa.array(np.array([-1.5, 2**-24], np.float16)),
            "money": pa.array([decimal.Decimal("-12.34"), None], pa.decimal128(9, 2)),
            "day": pa.array([datetime.date(2024, 2, 29), datetime.date(1970, 1, 1)]),
            "list": pa.array([[1, 2], []]),
            "flag": pa.array([True, False]),
        }
    )


Cell = str | int | float | bool | datetime.date | None
# The first row, last row, first column and last column of a merged range, from 0.
MergedRange = tuple[int, int, int, int]
Sheet = tuple[list[list[Cell]], list[MergedRange]]


def build_trial_sheet() -> Sheet:
    """A merged title, a header of two rows, merged cells in the body, errors, and a merged footnote."""
    rows: list[list[Cell]] = [
        ["Trial"],
        ["site", "Before", None, "After", None, "seen", "cured"],
        [None, "pulse", "mass", "pulse", "dose"],
    ]
    for row in range(ROW_COUNT):
        site = {0: "north", 8: "south"}.get(row)
        mass = "#DIV/0!" if row == 1 else row / 2
        dose = None if row == 2 else row
        cured = "#VALUE!" if row == 11 else row % 2 == 0
        rows.append([site, 60 + row, mass, 70 + row, dose, datetime.date(1970, 1, 1 + row), cured])
    rows.append(["made up"])
    header_ranges = [(0, 0, 0, 6), (1, 2, 0, 0), (1, 1, 1, 2), (1, 1, 3, 4), (1, 2, 5, 5), (1, 2, 6, 6)]
    return rows, [*header_ranges, (3, 10, 0, 0), (11, 14, 0, 0), (5, 5, 3, 4), (15, 15, 0, 6)]


def write_xlsx(sheets: dict[str, Sheet]) -> None:
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.worksheets[0])
    for name, (rows, ranges) in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for top, bottom, left, right in ranges:
            sheet.merge_cells(start_row=top + 1, end_row=bottom + 1, start_column=left + 1, end_column=right + 1)
    workbook.save(OUTPUT_DIRECTORY / "trial.xlsx")


def write_xls(sheets: dict[str, Sheet]) -> None:
    workbook = xlwt.Workbook()
    date_style = xlwt.easyxf(num_format_str="yyyy-mm-dd")
    for name, (rows, ranges) in sheets.items():
        sheet = workbook.add_sheet(name)
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                if isinstance(cell, datetime.date):
                    sheet.write(row, column, cell, date_style)
                elif isinstance(cell, str) and cell.startswith("#"):
                    sheet.row(row).set_cell_error(column, cell)
                elif cell is not None:
                    sheet.write(row, column, cell)
        for merged_range in ranges:
            sheet.merge(*merged_range)
    workbook.save(OUTPUT_DIRECTORY / "trial.xls")


def build_ods_cell(cell: Cell) -> odf_table.TableCell:
    if isinstance(cell, bool):
        return odf_table.TableCell(valuetype="boolean", booleanvalue=str(cell).lower())
    if isinstance(cell, datetime.date):
        return odf_table.TableCell(valuetype="date", datevalue=cell.isoformat())
    if isinstance(cell, str):
        element = odf_table.TableCell(valuetype="string")
        element.addElement(odf_text.P(text=cell))
        return element
    return odf_table.CoveredTableCell() if cell is None else odf_table.TableCell(valuetype="float", value=cell)


def write_ods(sheets: dict[str, Sheet]) -> None:
    document = opendocument.OpenDocumentSpreadsheet()
    for name, (rows, ranges) in sheets.items():
        elements = [[build_ods_cell(cell) for cell in row] for row in rows]
        for top, bottom, left, right in ranges:
            elements[top][left].setAttribute("numberrowsspanned", bottom - top + 1)
            elements[top][left].setAttribute("numbercolumnsspanned", right - left + 1)
        sheet = odf_table.Table(name=name)
        for cells in elements:
            row = odf_table.TableRow()
            for element in cells:
                row.addElement(element)
            sheet.addElement(row)
        document.spreadsheet.addElement(sheet)
    document.save(OUTPUT_DIRECTORY / "trial.ods")


def write_trial_workbooks() -> None:
    notes: list[list[Cell]] = [["column", "meaning"]]
    notes.extend([name, f"What {name} means"] for name in ["cured", *"abcdefghijk"])
    doses: list[list[Cell]] = [["dose", "arm"]]
    doses.extend([row, "uv"[row % 2]] for row in range(ROW_COUNT))
    sheets: dict[str, Sheet] = {"Notes": (notes, []), "R&D": build_trial_sheet(), "Doses": (doses, [])}
    write_xlsx(sheets)
    write_xls(sheets)
    write_ods(sheets)


def write_oversized_xls(name: str, cells: dict[tuple[int, int], str]) -> None:
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("Sheet")
    for (row, column), text in cells.items():
        sheet.write(row, column, text)
    content = io.BytesIO()
    workbook.save(content)
    (OUTPUT_DIRECTORY / name).write_bytes(lzma.compress(content.getvalue()))


def build_declared_table() -> pa.Table:
    amounts = [decimal.Decimal(text) for text in ["2", "3", "4", "-0.1"]]
    return pa.table(
        {
            "amount": pa.array(amounts, pa.decimal256(76, 38)),
            "icd": pa.array(["250.0", "250.00", "038.9", "38.9"]).dictionary_encode(),
            "children": pa.array(["4+", "1", None, "2"]).dictionary_encode(),
            "ward": pa.array([7, 9, 7, 8]).dictionary_encode(),
            "owner": pa.array([uuid.UUID(int=index // 2 + 10).bytes for index in range(4)], pa.uuid()),
            "digest": pa.array([b"\xff\x00", b"\xfe\x00"] * 2, pa.binary(2)),
            "code": pa.array(["1.0", "1.00"] * 2).dictionary_encode(),
        }
    )


def write_parquet_fixtures() -> None:
    pq.write_table(build_declared_table(), OUTPUT_DIRECTORY / "declared.parquet")
    table = pa.table({"x": [7.0, 8.0], "y": ["a", "b"]})
    pq.write_table(
        table,
        OUTPUT_DIRECTORY / "checksummed.parquet",
        compression="none",
        write_page_checksum=True,
        write_statistics=False,
    )
    # As fastparquet writes it, with no Arrow schema.
    categories = pa.Table.from_pandas(pd.DataFrame({"ward": pd.Categorical([7, 9]), "y": ["a", "b"]}))
    with pq.ParquetWriter(OUTPUT_DIRECTORY / "pandas_only.parquet", categories.schema, store_schema=False) as writer:
        writer.write_table(categories)
        writer.add_key_value_metadata(categories.schema.metadata)
    parts = {
        "reordered": {"y": ["b"], "x": [9]},
        "wider": {"x": [10.0], "z": [1], "y": ["a"]},
        "daily": {
            "day": [datetime.date(2024, 1, day) for day in range(1, 11)],
            "x": [1.5, 0.5] * 5,
            "y": ["a", "b"] * 5,
        },
        "dated": {"x": [datetime.date(2024, 1, 31)], "y": ["a"]},
    }
    for name, columns in parts.items():
        pq.write_table(pa.table(columns), OUTPUT_DIRECTORY / f"{name}.parquet")


def main() -> None:
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    table = build_clinic_table()
    table.to_csv(OUTPUT_DIRECTORY / "clinic.csv")
    table.to_parquet(OUTPUT_DIRECTORY / "clinic.parquet", row_group_size=5)
    write_workbook(table)
    pq.write_table(build_typed_table(), OUTPUT_DIRECTORY / "typed.parquet", compression="zstd")
    write_parquet_fixtures()
    write_trial_workbooks()
    write_oversized_xls("far_cell.xls.xz", {(0, 0): "x", (65_535, 255): "y"})
    long_texts = {(row, column): "€x"[column % 2] * 30_000 for row in range(200) for column in range(200)}
    write_oversized_xls("repeated_text.xls.xz", long_texts)


if __name__ == "__main__":
    main()
