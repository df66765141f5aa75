import { count, plural } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

/** The rows that were skipped or cut, by their lines. @param {Notices} notices @param {string} verb */
export const notices = ({ count: total, first }, verb) =>
  total
    ? html`<details class="note notices"><summary>${plural(total, "row")} ${verb}</summary>
        ${first.map(({ line, reason }) => html`<p>Line ${count(line)} ${reason}.</p>`)}
        ${total > first.length ? html`<p>And ${count(total - first.length)} more.</p>` : nothing}</details>`
    : nothing;
