// A lesson's check. Alone, a student sees at once whether they are right. In a class, all answer first.

/** @import {Store} from "headscope/core/store.js" */

import { answer, answerCount, ask, ownAnswer, poll, pollStatus } from "headscope/classroom/poll.js";
import { finish } from "headscope/learn/progress.js";
import { percent } from "headscope/ui/format.js";
import { html, nothing, render } from "lit-html";

const NOT_YET = html`<span class="muted">Your lecturer will ask this. To answer now, press Detach.</span>`;

/** @param {Element} check @param {number} step Its place in the lesson. @param {string} name The lesson's. @param {Store<LessonState>} lesson */
export function mountCheck(check, step, name, lesson) {
  const options = [...check.querySelectorAll(".option")];
  const boxes = [...check.querySelectorAll("input")];
  const reveal = () => lesson.set({ step, revealed: true });
  const isAsking = () => poll.state.question !== null && !lesson.state.revealed;

  function draw() {
    const { hosts, follows, counts } = poll.state;
    const { revealed } = lesson.state;
    ask((hosts || follows) && lesson.state.step >= step ? { id: name, choices: options.length } : null);
    check.classList.toggle("unrevealed", isAsking() || (follows && !revealed));
    for (const box of boxes) box.disabled = follows && !revealed && !isAsking();
    options.forEach((option, index) => {
      option.classList.toggle("revealed", revealed && option.matches(".right"));
      const [output, share] = [option.querySelector("output"), (counts[index] ?? 0) / (answerCount() || 1)];
      output?.replaceChildren(revealed && answerCount() ? `${percent(share)} (${counts[index] ?? 0})` : "");
      output?.style.setProperty("--share", `${100 * share}%`);
    });
    if (isAsking() && ownAnswer() in boxes) boxes[ownAnswer()].checked = true;
    const status = html`<b role="status">${pollStatus()}</b>`;
    const lecturer = poll.state.question
      ? html`${status}${revealed ? nothing : html`<button class="primary" @click=${reveal}>Show the answers</button>`}`
      : html`<button @click=${() => lesson.set({ step, revealed: false })}>Ask the class</button>`;
    render(
      hosts ? lecturer : isAsking() ? status : follows && !revealed ? NOT_YET : nothing,
      /** @type {HTMLElement} */ (check.querySelector(".poll")),
    );
  }

  boxes.forEach((box, index) => {
    box.addEventListener("change", () => {
      if (poll.state.hosts) reveal();
      else if (isAsking()) answer(index);
      if (options[index].matches(".right")) finish(name);
    });
  });
  addEventListener("headscope:reveal", (event) => {
    if (!(poll.state.hosts && isAsking())) return;
    event.preventDefault();
    reveal();
  });
  lesson.subscribe(draw);
  poll.subscribe(draw);
  draw();
}
