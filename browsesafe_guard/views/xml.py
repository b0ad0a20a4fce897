"""XML is read as HTML, but unlike HTML it can be broken by an edit."""

from xml.parsers import expat

from browsesafe_guard.support.content_types import label_of


def is_labelled_xml(content_type: str | None) -> bool:
    return label_of(content_type).endswith(("/xml", "+xml"))


def is_well_formed(source: str) -> bool:
    parser = expat.ParserCreate()
    parser.DefaultHandler = lambda _: None  # with one set, entities are not expanded
    try:
        parser.Parse(source, True)
    except (expat.ExpatError, ValueError):
        return False
    return True
