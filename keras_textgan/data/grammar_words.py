"""The words and sentence patterns of the synthetic movie plots.

`<slot>` stands for any one alternative of that slot. Slots that end in `(s)` agree in number within
a sentence, and pronouns agree with the gender of `<name>`. Verbs and foes are listed in their base
form and must inflect regularly. No word belongs to two genres.
"""

NAMES = {
    "female": "Alice Clara Diana Elena Grace Helen Irene Julia Laura Maria Nora Rosa",
    "male": "Arthur Bruno Daniel Edgar Felix Henry Ivan Jacob Louis Marco Oscar Peter",
}

PRONOUNS = {
    "female": {"he/she": "she", "him/her": "her", "his/her": "her"},
    "male": {"he/she": "he", "him/her": "him", "his/her": "his"},
}

GENRE_WORDS = {
    "crime": {
        "foe": "gangster smuggler banker lawyer informant burglar",
        "foe_adjective": "corrupt greedy wealthy infamous crooked unscrupulous",
        "thing": "ledger briefcase passport necklace contract painting",
        "thing_adjective": "forged incriminating expensive counterfeit insured",
        "place": "casino warehouse nightclub hotel courthouse garage penthouse",
        "place_adjective": "crowded smoky downtown exclusive seedy",
        "attack": "blackmail threaten bribe frame",
    },
    "horror": {
        "foe": "vampire ghost witch demon zombie ghoul",
        "foe_adjective": "pale undead vengeful evil faceless hungry",
        "thing": "doll amulet mirror skull diary candle",
        "thing_adjective": "cursed unholy bloodstained occult sinister",
        "place": "crypt mansion asylum cellar chapel attic graveyard",
        "place_adjective": "haunted eerie gloomy rotting ancient",
        "attack": "haunt torment stalk bewitch",
    },
    "science fiction": {
        "foe": "robot alien android cyborg mutant drone",
        "foe_adjective": "rogue intelligent hostile telepathic armoured invisible",
        "thing": "laser microchip transmitter crystal beacon hologram",
        "thing_adjective": "experimental quantum radioactive unstable encrypted",
        "place": "station laboratory starship colony hangar observatory shuttle",
        "place_adjective": "orbital lunar frozen automated drifting",
        "attack": "abduct scan clone stun",
    },
    "western": {
        "foe": "outlaw bandit rancher gunslinger rustler cowboy",
        "foe_adjective": "drunken grizzled ornery reckless bearded unshaven",
        "thing": "rifle saddle badge revolver wagon strongbox",
        "thing_adjective": "rusty silver battered old engraved",
        "place": "saloon canyon ranch fort stable mine corral",
        "place_adjective": "dusty lawless remote arid sunbaked",
        "attack": "ambush lasso rob shoot",
    },
}

COMMON_WORDS = {
    "relative": "brother sister father mother uncle cousin friend neighbour",
    "adverb": "soon secretly quickly suddenly later quietly",
    "finally": "finally eventually ultimately",
    "when": "when after before while",
    "because": "because although since",
    "inside": "in inside near behind outside",
    "several": "two three four several",
    "find": "find discover hide examine notice uncover",
    "take": "steal take snatch recover grab",
    "want": "want seek guard demand",
    "enter": "enter reach search explore visit leave",
    "face": "confront follow fight chase question",
    "defeat": "defeat trap outwit capture overpower",
    "warn": "warn tell remind convince",
    "learn": "learn suspect realize believe fear",
    "plan": "plan decide promise agree refuse",
}

INFLECTED_SLOTS = "foe attack find take want enter face defeat warn learn plan"

PHRASES = {
    "the_foe(s)": "the <foe_adjective> <foe(s)>",
    "the_thing": "the <thing_adjective> <thing>",
    "the_place": "the <place_adjective> <place>",
    "a_thing": "<a_thing_adjective> <thing>",
    "a_place": "<a_place_adjective> <place>",
}

# Every opening names both characters, so that later sentences introduce no new name.
OPENINGS = (
    "<name> and <partner> <find> <a_thing> <inside> <a_place>",
    "<name> and <his/her> <relative> <enter> <a_place> with <partner> and <a_foe(s)>",
    "<when> <name> <enters> <a_place>, <a_foe(s)> <attack(s)> <him/her> and <partner>",
    "<inside> <a_place>, <name> meets <partner>, who <wants> <a_thing>",
)

MIDDLES = (
    "<name> <adverb> <takes> <the_thing> from <the_foe(s)>",
    "<the_foe(s)> <adverb> <attack(s)> <name> <inside> <the_place>",
    "<the_foe(s)> who <attack(s)> <name> <adverb> <find(s)> <a_thing>",
    "<the_foe(s)> that <name> and <partner> <face> <want(s)> <the_thing>",
    "<name>, who <faces> <the_foe(s)>, <finds> <a_thing> with <his/her> <relative>",
    "<when> <name> <enters> <the_place>, <he/she> <adverb> <finds> <a_thing>",
    "<because> <the_foe(s)> <attack(s)> <name>, <he/she> <plans> to <enter> <the_place>",
    "<name> <warns> <partner> that <a_foe(s)> <want(s)> <the_thing>",
    "<name> <learns> that <his/her> <relative> <wants> <the_thing> <inside> <the_place>",
    "<name> <finds> <a_thing>, but <the_foe(s)> <adverb> <take(s)> it from <him/her>",
)

# Only endings contain `<finally>`, from which a story model can learn when to stop.
ENDINGS = (
    "<name> <finally> <defeats> <the_foe(s)> and <takes> <the_thing>",
    "<finally>, <name> and <partner> <defeat> <the_foe(s)> <inside> <the_place>",
    "with <his/her> <relative>, <name> <finally> escapes from <the_foe(s)> and <enters> <a_place>",
)
