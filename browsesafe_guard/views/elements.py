"""What HTML's elements and attributes mean for the flow of text."""


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


WITHIN_WORD = _names(
    "abbr b bdi bdo big cite code data del dfn em font i ins kbd mark nobr q s samp small span"
    " strike strong sub sup time tt u var wbr"
)
WITHIN_BLOCK = _names("a br img")
VOID = _names("area base br col embed hr img input link meta param source track wbr")
HIDING = _names("iframe noembed noframes noscript template")
"""A browser does not show what is written inside them."""

KNOWN = (WITHIN_WORD | WITHIN_BLOCK | VOID | HIDING) | _names(
    "address article aside audio blockquote body button canvas caption center colgroup dd details"
    " dialog div dl dt fieldset figcaption figure footer form frame frameset h1 h2 h3 h4 h5 h6 head"
    " header hgroup html label legend li main map marquee menu meter nav object ol optgroup option"
    " output p picture pre progress rp rt ruby script search section select slot style summary"
    " table tbody td textarea tfoot th thead title tr ul video plaintext xmp"
    " animate animatetransform circle clippath defs desc ellipse filter foreignobject g image line"
    " lineargradient marker mask metadata path pattern polygon polyline radialgradient rect stop"
    " svg switch symbol text tspan use feblend fecolormatrix fecomposite feflood fegaussianblur"
    " femerge femergenode feoffset annotation math mfrac mi mn mo mrow mspace msqrt mstyle msub"
    " msubsup msup mtable mtd mtext mtr semantics"
)

URL_ATTRIBUTES = _names("action cite data-src formaction href ping poster src xlink:href")
MACHINE_ATTRIBUTES = _names("class d data-srcset points rel sizes srcset style transform")
"""Read only when they hold a run of words."""


def reads_as_text(unknown_name: str) -> bool:
    """Whether a tag is a forged delimiter or a sentence, rather than a custom element."""
    hyphens = unknown_name.count("-")
    return hyphens > 4 or (hyphens == 0 and ":" not in unknown_name)


def may_start_sentence(name: str) -> bool:
    """Of a tag's name as it is written: `Use` is a word, and `use` is an element."""
    return name.istitle() or (name.lower() not in KNOWN and reads_as_text(name))
