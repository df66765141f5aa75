import { call } from "headscope/core/api.js";
import { problem } from "headscope/ui/feedback.js";
import { html, render } from "lit-html";

/** Fetches data that a page cannot start without. Until that works, the page says why and offers another try.
 * @param {string} path @returns {Promise<any>} */
export async function fetchRequired(path) {
  for (;;) {
    try {
      return await (await call(path)).json();
    } catch (error) {
      const main = /** @type {HTMLElement} */ (document.querySelector("main"));
      const notice = document.createElement("div");
      main.prepend(notice);
      main.setAttribute("aria-busy", "false");
      await new Promise((retry) =>
        render(
          problem(/** @type {Error} */ (error), html`<button @click=${retry}>Try again</button>`),
          notice,
        ),
      );
      notice.remove();
    }
  }
}

/** @returns {Promise<Catalogue>} */
export const fetchCatalogue = () => fetchRequired("models");
