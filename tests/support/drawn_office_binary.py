"""The Office formats that are compound files, drawn for the tests: .doc, .ppt and .msg."""

import struct
import zlib
from itertools import accumulate

_END, _FREE, _IS_TABLE = 0xFFFFFFFE, 0xFFFFFFFF, 0xFFFFFFFD


def _words(numbers):
    return struct.pack(f"<{len(numbers)}I", *numbers)


class _Sectors:
    def __init__(self, size):
        self.size, self.data, self.table = size, b"", []

    def add(self, data):
        first, count = len(self.table), -(-len(data) // self.size)
        self.table += [*range(first + 1, first + count), _END][:count]
        self.data += data.ljust(count * self.size, b"\0")
        return first if count else _END


def compound(tree):
    """Streams by name. A dict is a storage."""
    large, small = _Sectors(512), _Sectors(64)
    # Name, kind, next sibling, first child, first sector and size.
    entries = [["Root Entry", 5, _FREE, _FREE, 0, 0]]

    def add(parent, children):
        link = parent, 3
        for name in sorted(children, key=lambda name: (len(name), name.upper())):
            link[0][link[1]] = len(entries)
            entries.append(entry := [name, 1, _FREE, _FREE, 0, 0])
            link, content = (entry, 2), children[name]
            if isinstance(content, dict):
                add(entry, content)
            else:
                entry[1], entry[4:] = (
                    2,
                    [(small if len(content) < 4096 else large).add(content), len(content)],
                )

    add(entries[0], tree)
    entries[0][4:] = large.add(small.data), len(small.data)
    small_table = large.add(_words(small.table + [_FREE] * (-len(small.table) % 128)))
    directory = large.add(
        b"".join(
            struct.pack("<64sHBB3I36xIQ", name.encode("utf-16-le"), len(name) * 2 + 2, kind, 1, _FREE, *rest)
            for name, kind, *rest in entries
        )
    )
    places = [*range(len(large.table), len(large.table) + len(large.table) // 127 + 1)]
    table = large.table + [_IS_TABLE] * len(places)
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack("<16x5H10x", 0x3E, 3, 0xFFFE, 9, 6)
    header += _words([len(places), directory, 0, 4096, small_table, -(-len(small.table) // 128), _END, 0])
    return (
        header
        + _words(places).ljust(436, b"\xff")
        + large.data
        + _words(table).ljust(len(places) * 512, b"\xff")
    )


FONTS = ("Arial", "Symbol", "Wingdings")
DELETED, INSERTED, RAISED = b"\x00\x08\x01", b"\x01\x08\x01", b"\x48\x2a\x01"


def utf16(text):
    return struct.pack("<H", len(text)) + text.encode("utf-16-le")


def doc(runs, header="", comment="", box="", *, flags=0, version=0xC1, wide=True, tables=None, data=b"-"):
    """Each run is text, or a pair of text and its settings. The comment belongs to the body's \\x05."""
    runs = [(each, b"") if isinstance(each, str) else each for each in runs]
    body = "".join(text for text, _ in runs)
    header, comment, box = (text and text + "\r" for text in (header, comment, box))
    runs.append((header + comment + box + "\r", b""))
    pieces = [text.encode("utf-16-le" if wide else "cp1252") for text, _ in runs]
    edges = list(accumulate(map(len, pieces), initial=2048))
    characters = _words(edges) + bytes(200 + 4 * n if each else 0 for n, (_, each) in enumerate(runs))
    characters = characters.ljust(400, b"\0") + b"".join(
        (bytes([len(each)]) + each).ljust(8, b"\0") for _, each in runs
    )
    count = (edges[-1] - 2048) // (1 + wide)
    tables = {
        11: _words([0] * 8 + [len(header)] * 6),
        **(tables or {}),
        12: _words([2048, edges[-1], 2]),
        33: b"\2" + _words([16, 0, count]) + struct.pack("<HIH", 0, 2048 if wide else 4096 | 1 << 30, 0),
    }
    if comment:
        tables |= {
            4: _words([body.index("\x05"), count]) + bytes(30),
            5: _words([0, len(comment), len(comment)]),
        }
        tables[36] = b"\3\0" + "Bob".encode("utf-16-le")
    start = bytearray(1024)
    struct.pack_into("<HH6xH", start, 0, 0xA5EC, version, flags)
    for at, size in ((0x20, 14), (0x3E, 22), (0x98, 93)):
        struct.pack_into("<H", start, at, size)
    length = len(body.encode("utf-16-le")) // 2
    struct.pack_into("<7I", start, 0x4C, length, 0, len(header), 0, len(comment), 0, len(box))
    for (index, table), at in zip(
        tables.items(), accumulate(map(len, tables.values()), initial=0), strict=False
    ):
        struct.pack_into("<II", start, 0x9A + 8 * index, at, len(table))
    pages = characters.ljust(511, b"\0") + bytes([len(runs)]) + bytes(512)
    return compound(
        {
            "WordDocument": bytes(start) + pages + b"".join(pieces),
            "0Table": b"".join(tables.values()),
            "Data": data,
        }
    )


def atom(kind, data, instance=0, version=0):
    return struct.pack("<HHI", instance << 4 | version, kind, len(data)) + data


def container(kind, *children, instance=0):
    return atom(kind, b"".join(children), instance, 0xF)


def _text(text, role):
    return atom(3999, _words([role])) + atom(4000, text.encode("utf-16-le"))


def shape(text="", role=4, box=None, option=None, embeds=False, styles=b""):
    return container(
        0xF004,
        atom(0xF00B, struct.pack("<HI", *option), 1, 3) if option else b"",
        atom(0xF00F, _words(box)) if box else b"",
        container(0xF011, atom(3009, _words([1]))) if embeds else b"",
        container(0xF00D, _text(text, role), styles and atom(4001, styles)) if text else b"",
    )


def ppt_table(rows):
    cells = [
        shape(text, box=[x, y, x + 1, y + 1]) for y, row in enumerate(rows) for x, text in enumerate(row)
    ]
    return container(0xF003, shape(option=(0x39F, 1)), *cells[::-1], shape(box=[0, 9, 9, 9]))


def ppt(slides, notes="", picture=b"", embedded=b"", token=0xE391C05F, role=0, tags=b""):
    """Each slide is a title, which goes in the outline, and shapes. The notes are the first slide's."""

    def page(kind, notes_id, shapes):
        drawing = container(1036, container(0xF002, container(0xF003, *shapes)))
        return container(kind, atom(1007, _words([0, 0, 0, 0, notes_id, 0])), drawing)

    title = container(0xF004, container(0xF00D, atom(3998, _words([0]))))
    outline = [
        atom(1011, _words([4 + n, 0, 1, 256 + n, 0])) + _text(each[0], role) for n, each in enumerate(slides)
    ]
    root = container(
        1000,
        container(1033, container(4044, atom(4035, _words([1, 0, 1, 0, 3, 0])))),
        container(1035, container(0xF000, container(0xF001, atom(0xF007, bytes(36))))),
        container(2005, *(atom(4023, f"{name}\0".encode("utf-16-le"), n) for n, name in enumerate(FONTS))),
        tags,
        container(4080, *outline),
        container(4080, atom(1011, _words([2, 0, 0, 7, 0])), instance=2),
    )
    saved = [
        root,
        page(1008, 0, [shape(notes, 2)]),
        atom(4113, _words([len(embedded)]) + zlib.compress(embedded), 1),
    ]
    saved += [page(1006, 0 if n else 7, [title, *each[1:]]) for n, each in enumerate(slides)]
    *offsets, end = accumulate(map(len, saved), initial=0)
    directory = atom(6002, _words([1 | len(saved) << 20, *offsets]))
    return compound(
        {
            "PowerPoint Document": b"".join(saved) + directory + atom(4085, _words([0, 0, 0, end, 1, 0, 0])),
            "Current User": atom(4086, _words([20, token, end + len(directory)])),
            "Pictures": atom(0xF01E, bytes(17) + picture, 0x6E0),
        }
    )


def msg_item(properties, header_bytes=8, **folders):
    """Properties by id: text, bytes, a number, or an item. `recip` and `attach` are lists of items."""
    item = {"__properties_version1.0": bytes(header_bytes)}
    for key, value in properties.items():
        if isinstance(value, int):
            item["__properties_version1.0"] += struct.pack("<HHIQ", 3, key, 0, value)
        elif isinstance(value, str):
            item[f"__substg1.0_{key:04X}001F"] = value.encode("utf-16-le")
        else:
            item[f"__substg1.0_{key:04X}{'000D' if isinstance(value, dict) else '0102'}"] = value
    for kind, children in folders.items():
        item |= {f"__{kind}_version1.0_#{n:08X}": child for n, child in enumerate(children)}
    return item


def msg(properties, **folders):
    return compound(msg_item(properties, 32, **folders))
