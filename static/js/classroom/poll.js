// The question that this page puts to the class: the lecturer's count of the answers, or a student's own answer.

import { detached, following, hosting, randomId } from "headscope/classroom/tab-state.js";
import { call } from "headscope/core/api.js";
import { stored } from "headscope/core/storage.js";
import { Store } from "headscope/core/store.js";
import { plural } from "headscope/ui/format.js";

const TRIES = 5; // the question may reach the server a moment after it reaches a phone
const phone = stored(localStorage, "phone", "");
const ownAnswers = stored(sessionStorage, "answers", /** @type {Record<string, number>} */ ({}));

export const poll = new Store({
  question: /** @type {Api.ClassQuestion | null} */ (null),
  hosts: Boolean(hosting.get()),
  follows: Boolean(following.get()) && !detached.get(),
  /** How many gave each choice. */
  counts: /** @type {Record<string, number>} */ ({}),
  /** Shown while an answer is being sent, or if that failed. */
  notice: "",
});

/** Sets the question that the page shows, or null if it shows none. @param {Api.ClassQuestion | null} question */
export function ask(question) {
  if (question?.id === poll.state.question?.id) return;
  poll.set({ question, counts: {}, notice: "" });
  if (poll.state.follows) resendAnswer(); // the server may no longer have an earlier answer
}

/** Two classes can be asked the same question, so an answer is stored under its room too. */
const answerKey = () => `${following.get()} ${poll.state.question?.id}`;

export const ownAnswer = () => ownAnswers.get()[answerKey()] ?? -1;

/** The server forgets a class's answers when it ends, and so must the phone. */
export const forgetAnswers = () => ownAnswers.set({});

export const answerCount = () => Object.values(poll.state.counts).reduce((sum, each) => sum + each, 0);

/** What the projector or a phone says while the class answers. */
export function pollStatus() {
  const { hosts, notice } = poll.state;
  if (hosts) return plural(answerCount(), "answer");
  return notice || (ownAnswer() < 0 ? "Pick one. Answers are anonymous." : "Sent. You can still change it.");
}

/** @param {number} choice */
export function answer(choice) {
  if (poll.state.question) ownAnswers.set({ ...ownAnswers.get(), [answerKey()]: choice });
  return resendAnswer();
}

export async function resendAnswer() {
  const [{ question }, choice] = [poll.state, ownAnswer()];
  if (!phone.get()) phone.set(randomId());
  const body = JSON.stringify({ question: question?.id, phone: phone.get(), choice });
  const options = { method: "PUT", headers: { "Content-Type": "application/json" }, body };
  const current = () => choice >= 0 && question === poll.state.question && choice === ownAnswer();
  for (let tried = 1; tried <= TRIES && current(); tried++) {
    poll.set({ notice: "Sending…" });
    const notice = await call(`rooms/${following.get()}/answer`, options).then(
      () => "",
      (error) => `Not sent. ${error.message}`,
    );
    if (current()) poll.set({ notice });
    if (!notice) return;
    await new Promise((resolve) => setTimeout(resolve, 500 * tried));
  }
}
