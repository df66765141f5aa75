// A list of saved views as text, for a file or a link. Lecturers keep these, so version 1 must always be read.

const FORMAT = "headscope-views";
const VERSION = 1;
const VIEW = /^\/([\w-]+(\/[\w-]+)*)?([?#].*)?$/;

/** @param {SavedView[]} views @param {number} [indent] */
export const serialiseViews = (views, indent) =>
  JSON.stringify({ format: FORMAT, version: VERSION, views }, null, indent);

/** @param {string} text @returns {SavedView[]} */
export function parseViews(text) {
  const { format, version, views } = parse(text) ?? {};
  if (format !== FORMAT || !Array.isArray(views))
    throw new Error("This is not a list of Headscope views. Choose a file made with “Download”.");
  if (version > VERSION)
    throw new Error(
      `These views are in format ${version}, and this Headscope reads format ${VERSION}. Update it.`,
    );
  if (Number(version) !== VERSION)
    throw new Error(`These views state no known format. Set "version" to ${VERSION}.`);
  return views.map((each, index) => {
    if (typeof each?.view !== "string" || !VIEW.test(each.view))
      throw new Error(
        `View ${index + 1} is not a Headscope page. Its "view" should read like /learn/masks#step=1.`,
      );
    return { title: String(each.title ?? `View ${index + 1}`), view: each.view };
  });
}

/** @param {string} text */
function parse(text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    const cause = /** @type {Error} */ (error).message;
    throw new Error(`These views are cut short, or are not JSON (${cause}). Save or copy them again.`);
  }
}
