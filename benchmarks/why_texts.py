"""Texts for the attribution benchmark. They are model-written, and nothing was tuned on them."""

REVIEWS = """\
The battery died after two days and the seller never answered my messages.
A warm, funny and surprisingly moving story about two stubborn sisters.
I expected to hate it, but the second half won me over completely.
The hotel room smelled of damp, although the staff did their best.
Nothing in this sequel comes close to the charm of the original.
Our waiter was attentive and the soup was the best I have had in years.
The instructions are confusing and half of the screws were missing.
It is not a masterpiece, yet it keeps you smiling until the end.
The lecture dragged on for hours without making a single clear point.
These boots kept my feet dry and comfortable through a week of rain.
For all its gorgeous scenery, the film has very little to say.
The new update makes the app faster and much easier to use.
We waited ninety minutes for a cold pizza with the wrong toppings.
Her first novel is confident, generous and full of sharp observation.
The sound is thin, the buttons stick, and the price is absurd.
A quiet little museum that turned out to be the highlight of our trip.
The jokes fall flat and the actors seem embarrassed to be there.
Despite a slow start, the team played with real courage and skill.
I would not recommend this course to anyone who values their time.
The garden was peaceful, and the guide clearly loved her work.
What begins as a clever thriller collapses into noisy nonsense.
Delivery was quick and the table looks even better than in the photos.
The train was filthy, overcrowded and almost an hour late.
He sings with such honesty that you forgive the occasional wrong note.
The game crashes whenever I try to save, which ruins all the fun.
This is the rare textbook that students actually enjoy reading.
The coffee was bitter and the cake had obviously been frozen.
An ambitious production that rewards every minute of your attention.
Customer support kept me on hold and then blamed me for the fault.
The children were delighted, and even their grandfather laughed aloud.""".split("\n")

# Each paragraph, with a question on it, the opening of the reply, and the answer.
PARAGRAPHS = [
    ("The Marlow ferry began service in the spring of 1962. It crosses the estuary eleven times a day. Its first "
     "captain was a woman named Edith Crane. In winter the crossing is often cancelled because of fog. Tickets "
     "are sold at a green hut on the quay.",
     "Where are the ferry tickets sold?", "They are sold at a", "green hut"),
    ("The bakery on Mill Street opens before dawn. Its owner learned the trade in Vienna. Most customers come "
     "for the rye bread, which sells out by nine. The ovens are heated with beech wood. On Sundays the shop "
     "stays closed.",
     "What do most of the bakery's customers buy?", "They buy the", "rye bread"),
    ("A new telescope was installed at the college last autumn. Its mirror is two metres wide. Students use it "
     "mainly to study comets. The dome was painted white to keep it cool. Visitors are welcome on the first "
     "Friday of each month.",
     "What colour is the dome?", "The dome is", "white"),
    ("The valley's only clinic has four nurses and one doctor. It was built with money raised by sheep farmers. "
     "Serious cases are flown to the coast by helicopter. The waiting room doubles as a library. A dentist "
     "visits twice a year.",
     "How do serious cases reach the coast?", "They go by", "helicopter"),
    ("The orchestra rehearses in a disused cinema. Its conductor also teaches mathematics. Last season they "
     "toured Portugal for three weeks. The oldest member plays the bassoon. Their next concert will include a "
     "new symphony.",
     "What subject does the conductor teach?", "The conductor teaches", "mathematics"),
    ("The lighthouse on Gull Rock stands forty metres high. It was switched off during the war. Today its lamp "
     "runs on solar power. The keeper's cottage has become a hostel. Seals often rest on the rocks below.",
     "How high is the lighthouse?", "Its height is", "forty metres"),
    ("The town's football club was founded by railway workers. Its players wear orange shirts. The stadium holds "
     "six thousand people. They have won the regional cup twice. Their fiercest rivals come from across the river.",
     "How many people does the stadium hold?", "It holds", "six thousand"),
    ("A small factory outside the village makes bicycle bells. It employs twenty people. Most of its bells are "
     "exported to Denmark. The brass arrives by lorry every Tuesday. Each bell is tested by ear before it is packed.",
     "What does the factory make?", "It makes", "bicycle bells"),
    ("The school keeps three beehives on its roof. Pupils collect the honey in August. The jars are sold to pay "
     "for a trip to Edinburgh. One colony was lost to wasps last year. The caretaker checks the hives every week.",
     "In which month is the honey collected?", "It is collected in", "August"),
    ("The old bridge has seven stone arches. A flood carried off its middle in 1911. The repairs took four years. "
     "Heavy vehicles must now use the tunnel. A statue of a fox guards the northern end.",
     "How many arches does the bridge have?", "It has", "seven"),
]  # fmt: skip


def questions(paragraphs=4):
    """Each as a document of that many paragraphs, the prompt's ending, and the answer."""
    for index, (_, question, opening, answer) in enumerate(PARAGRAPHS):
        first = index - index % paragraphs
        document = " ".join(PARAGRAPHS[(first + step) % len(PARAGRAPHS)][0] for step in range(paragraphs))
        yield document, f"\n\nQuestion: {question}\nAnswer: {opening}", answer
