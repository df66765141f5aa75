// The Corpus page's state. The small part of it is in the link, and the rest is kept with the history entry.

export const LINKED = {
  tab: "roles",
  /** Empty leaves the choice to the tab. */
  model: "",
  /** A set's name, `copy`, `table` or `template`. */
  source: "indirect-objects",
  count: 40,
  measure: "",
  group_by: "",
  over: "heads",
  method: "",
  kind: "",
  by_span: false,
  query: "",
  key: "",
};

export const DEFAULTS = {
  ...LINKED,

  // The scan of roles.
  text: `The trophy didn't fit in the suitcase because it was too big.
The dog chased the cat, and then the cat chased the dog.
She sat on the river bank and counted the money from the bank.
When Mary and John went to the store, John gave a drink to Mary.
Rain fell all night, so the match was put off until Sunday.
The keys to the old cabinet are on the kitchen table.
One small step, one small step, and then one more.
If you heat ice, it melts; if you cool water, it freezes.
The letter that the neighbours wrote was never sent.
Who left the gate open, and why did nobody close it?
Prices rose by 3 percent in March and by 3 percent in April.
Birds sing.
He said that he would call, but he did not call.
The train from Lisbon to Madrid leaves at nine.
Red apples, green apples and yellow apples filled the basket.
Nothing in the report explains why the bridge was closed.`,
  name: "corpus.txt",
  /** In base64, a file that is not text. It is read in place of `text`. */
  file: "",
  choices: /** @type {TableFile["choices"]} */ ({}),
  /** A scan that was opened, in place of one to run. */
  opened: /** @type {Scan | null} */ (null),
  x: "previous_token",
  y: "duplicate_token",
  layer: -1,
  head: -1,

  // The user's own examples.
  table: `text,contrast,answer,rival,number
The [key](subject) to the doors,The keys to the doors,is,are,one
The [keys](subject) to the door,The key to the door,are,is,many
The [author](subject) of the books,The authors of the books,was,were,one
The [authors](subject) of the book,The author of the book,were,was,many`,
  toml: "",
  table_name: "examples.csv",
  table_file: "",
  table_choices: /** @type {TableFile["choices"]} */ ({}),
  frame: "The capital of [{land}](country) is the city of",
  contrast: "The capital of {land2} is the city of",
  answer: "{land.2}",
  rival: "{land2.2}",
  lists:
    "land: France/Paris, Italy/Rome, Spain/Madrid, Japan/Tokyo, Russia/Moscow, Egypt/Cairo, Greece/Athens",

  /** By tab: the requests that are under way, and the last result of each. */
  started: /** @type {Record<string, Json>} */ ({}),
  finished: /** @type {Record<string, Finished>} */ ({}),
  cell: /** @type {number[]} */ ([]),
  group: -1,
  size: 50,
  node: "",
};

const FOR_EXPERIMENTS = "openai-community/gpt2"; // the shipped sets are made for a model that predicts the next word

/** @param {CorpusState} state @param {Catalogue} catalogue */
export function modelOf({ model, tab }, { models, fallback, default: usual }) {
  const ready = models.some(({ name, downloaded }) => name === usual && downloaded);
  const suited = tab !== "roles" && models.some(({ name }) => name === FOR_EXPERIMENTS);
  return model || (suited ? FOR_EXPERIMENTS : ready ? usual : fallback);
}
