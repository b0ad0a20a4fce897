"""XML is read as HTML, but unlike HTML it can be broken by an edit."""

from xml.parsers import expat


def is_labelled_xml(content_type: str | None) -> bool:
    return (content_type or "").partition(";")[0].strip().lower().endswith(("/xml", "+xml"))


def is_well_formed(source: str) -> bool:
    parser = expat.ParserCreate()
    parser.DefaultHandler = lambda _: None  # with one set, entities are not expanded
    try:
        parser.Parse(source, True)
    except (expat.ExpatError, ValueError):
        return False
    return True
