"""What the styles of an Excel workbook say: number formats, fonts and colours."""

import colorsys
from contextlib import suppress

from xlrd.formatting import default_palette

from agora_agent.documents.readers.office.cells import Style
from agora_agent.documents.readers.office.looks import WHITE, Look
from agora_agent.documents.readers.office.number_formats import BUILT_IN, GENERAL
from agora_agent.documents.readers.office.package import Element, Package, attribute, name_of

TRUE = ("1", "true")
_THEME = ("lt1", "dk1", "lt2", "dk2", *(f"accent{n}" for n in range(1, 7)))


class Styles:
    def __init__(self, package: Package, main: str) -> None:
        # By the number that a cell has for its style.
        self.styles: dict[str, Style] = {}
        # What each conditional format would do.
        self.conditional: list[Look] = []
        self._theme = {
            str(_THEME.index(name_of(colour))): attribute(colour[0], "lastClr") or attribute(colour[0], "val")
            for part in package.linked(main, "theme")
            for colour in package.xml(part).iterfind("{*}themeElements/{*}clrScheme/*")
            if name_of(colour) in _THEME and len(colour)
        }
        self._palette = [bytes(rgb).hex() for rgb in default_palette[80][:8] + default_palette[80]]
        for root in map(package.xml, package.linked(main, "styles")):
            self._palette = [each.get("rgb", "") for each in root.iter("{*}rgbColor")] or self._palette
            self._read(root)

    def _read(self, root: Element) -> None:
        own = root.iterfind("{*}numFmts/{*}numFmt")
        codes = BUILT_IN | {int(each.get("numFmtId", 0)): each.get("formatCode", GENERAL) for each in own}
        fonts, fills, borders = (
            {str(n): each for n, each in enumerate(root.iterfind(path))}
            for path in ("{*}fonts/*", "{*}fills/*", "{*}borders/*")
        )
        for number, each in enumerate(root.iterfind("{*}cellXfs/{*}xf")):
            fill, border = fills.get(each.get("fillId", "")), borders.get(each.get("borderId", ""))
            rule = "" if border is None else attribute(border.find("{*}top"), "style")
            self.styles[str(number)] = Style(
                self.look(fonts.get(each.get("fontId", "")), self._paper(fill)),
                codes.get(int(each.get("numFmtId", 0)), GENERAL),
                int(attribute(each.find("{*}alignment"), "indent") or 0),
                (rule not in ("", "none")) + (rule in ("medium", "thick", "double")),
            )
        self.conditional = [
            self.look(each.find("{*}font"), self._rgb(each.find("{*}fill/*/{*}bgColor")))
            for each in root.iter("{*}dxf")
        ]

    def look(self, font: Element | None, paper: str = WHITE) -> Look:
        values = {name_of(each): each.get("val", "1") for each in (() if font is None else font)}
        return Look(
            ink=self._rgb(None if font is None else font.find("{*}color")),
            paper=paper,
            points=float(values.get("sz", 11)),
            font=values.get("name") or values.get("rFont", ""),
            is_bold=values.get("b") in TRUE,
            is_struck=values.get("strike") in TRUE,
            position="sup" * (values.get("vertAlign") == "superscript"),
            # Underlined colour is a link's.
            link="#" * (values.get("u", "none") != "none"),
        )

    def _paper(self, fill: Element | None) -> str:
        """A gradient has no one colour."""
        if fill is None or fill.find("*/*") is None or attribute(fill[0], "patternType") == "none":
            return WHITE
        return self._rgb(fill.find("*/{*}fgColor"))

    def _rgb(self, colour: Element | None) -> str:
        if colour is not None:
            with suppress(ValueError, LookupError):
                rgb = (
                    colour.get("rgb")
                    or self._theme.get(colour.get("theme", ""))
                    or self._palette[int(colour.get("indexed", ""))]
                )
                hue, light, saturation = colorsys.rgb_to_hls(
                    *(each / 255 for each in bytes.fromhex(rgb[-6:]))
                )
                tint = float(colour.get("tint", 0))
                light += tint * (1 - light if tint > 0 else light)
                return bytes(round(each * 255) for each in colorsys.hls_to_rgb(hue, light, saturation)).hex()
        return ""
