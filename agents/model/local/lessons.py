"""Small questions for a small model: each has worked examples and a form for its reply."""

from dataclasses import dataclass

from agents.model.local.prompt import Generate, Prompt, Turn

LINE = r"[^\n]{1,140}"
LONGEST_REWRITE = 600
LONGEST_INPUT = 1500  # characters; the start and the end of a request say what it is


@dataclass(frozen=True, slots=True)
class Lesson:
    instruction: str
    form: str
    examples: dict[str, str]

    async def ask(self, generate: Generate, text: str, form: str | None = None) -> str:
        if len(text) > LONGEST_INPUT:
            text = f"{text[: LONGEST_INPUT // 2]} … {text[-LONGEST_INPUT // 2 :]}"
        turns: list[Turn] = [("system", self.instruction)]
        for question, reply in self.examples.items():
            turns += [("user", question), ("assistant", reply)]
        return (await generate(Prompt((*turns, ("user", text)), regex=form or self.form))).strip()


def numbered(least: int, most: int) -> str:
    form = ""
    for number in range(most, 1, -1):
        form = rf"(\n{number}\. {LINE}{form})" + ("?" if number > least else "")
    return rf"1\. {LINE}{form}"


KIND = Lesson(
    "Name the language of the message and its kind: question, calculation, writing, code, "
    "comparison, project, revision or chat.",
    r"[A-Z][a-z]{2,12} (question|calculation|writing|code|comparison|project|revision|chat)",
    {
        "How many legs does a spider have?": "English question",
        "Compare trains and planes for a trip to Rome and choose one": "English comparison",
        "A bus seats 52 and costs $310. What do buses for 400 cost?": "English calculation",
        "Write a short poem about rain": "English writing",
        "Organise a charity run for our town": "English project",
        "¿Quién escribió Don Quijote?": "Spanish question",
        "Write a function that reverses a string": "English code",
        "out for lunch, see you later": "English chat",
        "Should we rent or buy a van? Weigh them up": "English comparison",
        "Organisiere einen Umzug für unser Büro": "German project",
        "Add up the odd numbers below 90": "English calculation",
        "Turn that into bullet points": "English revision",
        "Explain briefly what inflation is": "English question",
        "Prépare un programme de révision pour mes examens": "French project",
        "Draft an email that asks my landlord to fix the heating": "English writing",
    },
)
OPTIONS = Lesson(
    "List the options that the request wants compared. If it names none, suggest three.",
    numbered(2, 5),
    {
        "Compare trains and planes for a trip to Rome and choose one": "1. Trains\n2. Planes",
        "¿Qué es mejor para la oficina: té, café o mate?": "1. Té\n2. Café\n3. Mate",
        "Compare some pets for a small flat": "1. Cat\n2. Hamster\n3. Goldfish",
        "Should we rent or buy a van? Weigh cost and risk": "1. Renting a van\n2. Buying a van",
    },
)
STEPS = Lesson(
    "Split the request into two to four different tasks that a writer can do at a desk. "
    "If it lists steps, keep just those. Use the language of the request.",
    numbered(2, 4),
    {
        "Help me get ready for a job interview as a nurse": (
            "1. List likely interview questions, with good answers\n"
            "2. Suggest questions to ask the employer\n"
            "3. Write a checklist for the day"
        ),
        "Organiza una carrera benéfica en el pueblo": (
            "1. Proponer el recorrido y el horario\n"
            "2. Estimar los costes y los ingresos\n"
            "3. Redactar el anuncio para los vecinos"
        ),
        "Prepare our shop's move: first list what to pack, then write a notice for customers": (
            "1. List what to pack\n2. Write a notice for customers"
        ),
    },
)
REPLY = Lesson(
    "Someone replies while you work for them. Name the kind of reply: "
    "change, style, question, resume or chat.",
    "change|style|question|resume|chat",
    {
        "skip the hotel, look at camping instead": "change",
        "thanks, looks great": "chat",
        "make it shorter": "style",
        "why did you choose that one?": "question",
        "also add a packing list": "change",
        "ok, carry on": "resume",
        "keep in mind that we are vegetarians": "style",
        "haha nice": "chat",
        "we don't need the budget": "change",
        "can you put it in a table?": "style",
    },
)
CHANGE = Lesson(
    "Say what the message wants removed from the work, and what it wants added.",
    rf"Remove: {LINE}\nAdd: {LINE}",
    {
        "skip the hotel, look at camping": "Remove: hotel\nAdd: Camping",
        "also include a packing list": "Remove: nothing\nAdd: Packing list",
        "we don't need the budget": "Remove: budget\nAdd: nothing",
        "consider buses instead of planes and ferries": "Remove: planes, ferries\nAdd: Buses",
    },
)
REWRITE = Lesson(
    "Write the request again with the change made. Keep all the rest of it.",
    rf"[^\n]{{1,{LONGEST_REWRITE}}}",
    {
        "Request: Paint is $9 a litre. What do 14 litres cost?\nChange: sorry, we need 20": (
            "Paint is $9 a litre. What do 20 litres cost?"
        ),
        "Request: Write top.py, which prints the longest word\nChange: the shortest instead": (
            "Write top.py, which prints the shortest word"
        ),
    },
)
EXAMPLE = Lesson(
    "Copy the example from the message: the call on one line, and its right value on the next.",
    rf"\w+\({LINE}\n{LINE}",
    {
        "area(2, 3) gives 5, but it should give 6. Please fix it": "area(2, 3)\n6",
        "Write it so that initials('Al Bo') is ['A', 'B']": "initials('Al Bo')\n['A', 'B']",
    },
)
NEED = Lesson(
    "Say what the task needs. Reply 'tool' if it must read, save or run a file, or reach a "
    "website or another system. Reply 'knowledge' if it can be written from what you know.",
    "tool|knowledge",
    {
        "Describe the strengths of electric cars": "knowledge",
        "Total the sales column in the attached report.csv": "tool",
        "Draft an invitation to the summer party": "knowledge",
        "Fix the script and run its tests": "tool",
        "Summarise https://example.com/news": "tool",
        "Explain how a hash table works": "knowledge",
    },
)
