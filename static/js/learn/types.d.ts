/** What a figure changed from its defaults is kept in the lesson's link, under the figure's id. */
type LessonState = { step: number; revealed: boolean; download: string[] } & Json;

/** What a figure's view is given: a page of its own, and the keywords from the lesson's template. */
interface FigurePage<S, O = Json> extends Page<S> {
  catalogue: Catalogue;
  options: O;
}

/** A module in static/js/learn/figures. The template's `state` keyword overrides its defaults. */
interface FigureModule {
  defaults: Json;
  /** Converts the changes in a link from an earlier release. */
  upgrade?(changes: Json): Json;
  view(page: FigurePage<Json>): Template;
}

/** A group of buttons, by its label: each button's title and what it changes. */
type Choices = [label: string, buttons: [title: string, changes: Json][]][];

type Numbers = number[][];

type HeadSteps = Api.DotProductSteps;
type Sinusoids = Api.Sinusoids;
type Anatomy = Api.Anatomy;
