"""Phrases that questionnaires offer in place of an answer, as patterns on folded text."""

import re
import unicodedata

_PHRASES = {
    "English": (
        r"(i )?(do not|don'?t) (know|remember|recall|wish to|want to).*|dk|dkna|idk|"
        r"(i('d| would)? )?(prefer|rather|choose) not.*|refus(ed|al)( to .*)?|ref|"
        r"declined?( to .*)?|not applicable.*|does(n'?t| not) apply.*|inap(plicable)?\b.*|iap|nap|"
        r"n/?a|no (answer|response|opinion|idea|reply|comment|data|basis .*)|"
        r"not (answered|asked|stated|ascertained|available|recorded|in universe)|did not answer|"
        r"missing|skipped( on web)?|unknown|(can'?t|cannot|unable to) (say|choose|judge|rate|tell)"
    ),
    "German": (
        r"(ich )?weiss (es )?nicht.*|keine (angabe|antwort|meinung|ahnung)|k\.? ?a|"
        r"(antwort |angabe )?verweigert|nicht (zutreffend|erhoben)|"
        r"kann ich nicht (sagen|beurteilen)"
    ),
    "French": (
        r"(je )?ne (sai[st]|se prononce|souhaite) pas.*|nsp|sans (reponse|opinion|objet|avis)|"
        r"refus|pas de reponse|non concernee?|ne s'applique pas"
    ),
    "Spanish": (
        r"no (lo )?(se|sabe|contesta|responde|aplica|procede)( no (contesta|responde))?|"
        r"n\.?s|n\.?c|n\.?r|prefiero no .*|sin (respuesta|opinion)"
    ),
    "Portuguese": r"nao (sei|sabe|respondeu?|se aplica)|prefiro nao .*|recusa|sem resposta",
    "Italian": r"non (so|sa|saprei|risponde|applicabile)|preferisco non .*|nessuna risposta",
    "Dutch": r"(ik )?weet (ik |het )?niet.*|geen (mening|antwoord)|niet van toepassing|n\.?v\.?t",
    "Nordic": r"vet (ej|inte|ikke)|ved ikke|ej svar|ubesvart|en osaa sanoa|eos",
    "Slavic": (
        r"nie wiem|trudno powiedziec|odmowa( odpowiedzi)?|nie dotyczy|nevim|"
        "\u043d\u0435 \u0437\u043d\u0430\u044e|"
        "\u0437\u0430\u0442\u0440\u0443\u0434\u043d\u044f\u044e\u0441\u044c.*|"
        "\u043d\u0435\u0442 \u043e\u0442\u0432\u0435\u0442\u0430|\u043e\u0442\u043a\u0430\u0437.*"
    ),
    "Turkish": r"bilmiyorum|fikrim yok|cevap yok",
    "Japanese": "(わ|分)からない|無回答",
    "Chinese": "不知道|不清楚|不适用|不適用|拒绝回答|拒答",
}
_PHRASE = re.compile("|".join(_PHRASES.values()))
# These may also be a midpoint or a lowest level, so they count only at the end of a list.
_DEPENDS = re.compile(
    r"(it |that )?depends.*|(das |es )?kommt d(a)?rauf an|(ca|cela) depend|depende|dipende"
)
_LAST = re.compile(
    r"(have )?(never|not|haven'?t) heard( enough| of| about)?.*|"
    r"(have )?(never|not|haven'?t) (used|tried|thought|decided).*|no experience.*|"
    r"(did|do|would)( not|n'?t) (use|vote|try|attend|apply).*|other( ?\(.*| please .*)?|"
    r"none of (these|the above)"
)
_ASIDE = re.compile(r"[(\[]([^()\[\]]*)[)\]]")  # "(SPONT.)", "(do not read out)", "(N/A)"
_JOINT = re.compile(r" ?[/,;] ?| - | or ")


def says_no_answer(words: str) -> bool:
    """Whether folded words are such a phrase: alone, beside an aside, or joined as in "dk/na"."""
    words = _bare(words)
    main = _ASIDE.sub("", words).strip()
    readings = [words, main, *_ASIDE.findall(words), *_JOINT.split(main)[:1]]
    # "Neutral / No opinion" is a midpoint, but "Not sure / Don't know" is not.
    if re.match(r"(not sure|unsure|other)\b", main):
        readings += _JOINT.split(main)
    return any(_PHRASE.fullmatch(reading.strip(" .")) for reading in readings)


def says_no_answer_if_last(words: str) -> bool:
    """Whether folded words, as the last label of a scale, stand outside it."""
    return is_never_a_midpoint(words) or bool(_DEPENDS.fullmatch(_main(words)))


def is_never_a_midpoint(words: str) -> bool:
    """Whether folded words, such as "not used", may be a lowest level but no inner one."""
    return bool(_LAST.fullmatch(_main(words)))


def _main(words: str) -> str:
    return _ASIDE.sub("", _bare(words)).strip(" .")


def _bare(words: str) -> str:
    if words.isascii():
        return words
    letters = unicodedata.normalize("NFD", words)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
