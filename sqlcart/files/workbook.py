"""A workbook's sheet as CSV text, so that both kinds of file follow the same rules."""

import csv
import io
from typing import TextIO

lazy from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from sqlcart.errors import suggest
from sqlcart.files.reading import Reading


def sheet_as_csv(reading: Reading) -> TextIO:
    """The sheet that the user named, or else the visible sheet with the most cells."""
    try:
        with CalamineWorkbook.from_path(reading.path) as workbook:
            if reading.options.sheet is not None:
                names = [_named_sheet(reading, str(reading.options.sheet), workbook.sheet_names)]
            else:
                names = [
                    sheet.name
                    for sheet in workbook.sheets_metadata
                    if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
                ]
            sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names]
            sheets = [sheet for sheet in sheets if sheet.height]
            if not sheets:
                raise reading.error("the sheet is empty.")
            chosen = max(sheets, key=lambda sheet: sheet.height * sheet.width)
            rows = chosen.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise reading.error(f"the file is damaged, has a password, or is not a workbook ({error}).") from error
    if len(sheets) > 1:
        reading.notice(f"reading {chosen.name!r}, the largest of {len(sheets)} sheets. --sheet chooses another.")
    text = io.StringIO(newline=None)
    decimal = reading.options.decimal or "."
    csv.writer(text).writerows([_as_text(value, decimal) for value in row] for row in rows)
    text.seek(0)
    return text


def _named_sheet(reading: Reading, asked: str, names: list[str]) -> str:
    by_position = {str(position): name for position, name in enumerate(names, 1)}
    name = (by_position | {name.casefold(): name for name in names}).get(asked.casefold())
    if name is None:
        raise reading.error(f"there is no sheet {asked!r} for --sheet.{suggest(asked, names)}")
    return name


def _as_text(value: object, decimal: str) -> str:
    if isinstance(value, bool):
        return str(value).lower()  # as sqlcart writes any boolean
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    return str(value)
