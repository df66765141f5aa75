/** What a figure changed from its defaults is kept in the lesson's link, under the figure's id. */
type LessonState = { step: number; download: string[] } & Json;

/** What a figure's view is given: a page of its own, and the keywords from the lesson's template. */
interface FigurePage<S, O = Json> extends Page<S> {
  catalogue: Catalogue;
  options: O;
}

/** A module in static/js/learn/figures. The template's `state` keyword overrides its defaults. */
interface FigureModule {
  defaults: Json;
  view(page: FigurePage<Json>): Template;
}

/** A group of buttons, by its label: each button's title and what it changes. */
type Choices = [label: string, buttons: [title: string, changes: Json][]][];

type Numbers = number[][];

interface HeadSteps {
  q: Numbers;
  k: Numbers;
  v: Numbers;
  dot: Numbers;
  scale: number;
  scores: Numbers;
  weights: Numbers;
  context: Numbers;
}

interface Sinusoids {
  divisors: number[];
  angles: Numbers;
  values: Numbers;
  similarity: number[];
}

interface StackAnatomy {
  kind: "encoder" | "decoder";
  tokens: number;
  layers: number;
  heads: number;
  key_heads: number;
  head_size: number;
  inner: number | null;
  norm: "before" | "after" | "none";
  positions: string;
  matrices: number;
  small: number;
}

interface Anatomy {
  architecture: Run["architecture"];
  width: number;
  vocabulary: number;
  parameters: number;
  stacks: StackAnatomy[];
}
