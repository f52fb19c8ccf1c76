"""Documents, workbooks, slides and e-mail. Importing this loads no parser."""

from agora_agent.files import _content_types as types

FORMATS = {
    content_type: f"{__name__}.{module}"
    for content_type, module in {
        types.DOCX: "docx",
        types.DOC: "doc",
        types.ODT: "odt",
        types.RTF: "rtf",
        types.EPUB: "epub",
        types.CSV: "delimited",
        types.TSV: "delimited",
        types.PLAIN: "delimited",
        types.XLSX: "xlsx",
        types.XLS: "xls",
        types.ODS: "ods",
        types.PPTX: "pptx",
        types.PPT: "ppt",
        types.ODP: "odp",
        types.EML: "eml",
        types.MSG: "msg",
    }.items()
}
