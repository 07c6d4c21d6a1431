"""What is known of the public datasets' class names."""

# By a label's words. Only whole labels whose meaning is plain, whoever uses them.
PHRASES = {
    # AudioSet, in AVE and LLP, lists a class's synonyms.
    "baby cry infant cry": "baby crying",
    "baby laughter": "baby laughing",
    "chicken rooster": "chicken or rooster",
    "female speech woman speaking": "woman speaking",
    "fixed wing aircraft airplane": "airplane",
    "frying food": "frying food",
    "male speech man speaking": "man speaking",
    "race car auto racing": "race car",
    "rodents rats mice": "rats or mice",
    "violin fiddle": "violin",
    # VGGSound, in OV-AVEBench and UnAV-100.
    "basketball bounce": "basketball bouncing",
    "driving buses": "bus driving",
    "hair dryer drying": "hair dryer running",
    "horse clip clop": "horse clip-clopping",
    "people battle cry": "people giving a battle cry",
    "people crowd": "crowd of people",
    "people nose blowing": "people blowing their noses",
    "playing base guitar": "playing bass guitar",
    "singing choir": "choir singing",
    "striking bowling": "bowling strike",
    "telephone bell ringing": "telephone ringing",
    "train horning": "train sounding its horn",
    # Perception Test.
    "animal sound": "animal sound",
    "animal walking": "animal walking",
    "human sound clapping": "clapping",
    "human speech": "human speech",
    "interaction dropping": "something being dropped",
    "interaction fluid": "liquid moving",
    "interaction hitting": "something being hit",
    "interaction rolling": "something rolling",
    "object breaking of something": "something breaking",
    "object opening closing of something": "something opening or closing",
    "object sound": "object making a sound",
}

# By dataset. Elsewhere bark could be a tree's, and a speech an address.
OWN_PHRASES = {
    ("ave", "bark"): "dog barking",
    ("llp", "cheering"): "people cheering",
    ("llp", "clapping"): "someone clapping",
    ("llp", "singing"): "someone singing",
    ("llp", "speech"): "someone speaking",
}

# These name no person or brand, so their capitals mean nothing.
COMMON_NOUNS_ONLY = frozenset({"ave", "llp"})

# EPIC-KITCHENS writes a noun before its modifiers, as in `bag:garbage`.
_HEAD_NOUNS = """
    bag bean board bottle bowl box can cloth container cooker cup cutter door glass jar knife lid
    liquid machine maker mat oil opener pan paper pin plate pot powder processor rack sauce spoon
    towel tray wrap
"""
HEAD_NOUNS = frozenset(_HEAD_NOUNS.split())

# Datasets name one sound differently, and some name it more finely than others.
FAMILIES = {
    "dog": "dog bark howl puppy puppies",
    "cat": "cat meow purr kitten",
    "bird": "bird chirp crow chicken rooster goose turkey woodpecker mynah",
    "livestock": "goat sheep lamb bleat cattle cow bull",
    "horse": "horse pony donkey",
    "voice": "speech speak talk shout whisper babbling sing singer choir vocal boxing",
    "speaker": "speech speak talk man men woman women boy girl child children kid person",
    "laugh": "laugh laughter sniggering giggle",
    "cry": "cry sobbing baby babies infant",
    "crowd": "crowd cheer clap clapping applause booing battle audience spectator",
    "engine": "engine car auto racing truck bus motorcycle motorboat boat vehicle driving skidding",
    "aircraft": "aircraft airplane airliner plane jet helicopter drone missile",
    "alarm": "siren alarm horn honking ambulance",
    "machine": "chainsaw mower lawnmower mowing blender vacuum dryer hairdryer shaver",
    "plucked": "guitar banjo mandolin ukulele sitar zither harp",
    "bowed": "violin violinist fiddle cello cellist erhu orchestra",
    "wind": "flute clarinet saxophone bassoon trumpet cornet trombone tuba brass shofar orchestra",
    "keys": "piano synthesizer organ accordion harmonica",
    "drum": "drum cymbal tabla",
    "water": "water waterfall ocean sea waves rain burbling sailing flush fluid liquid",
    "blast": "fireworks explosion thunder lightning gun",
}
