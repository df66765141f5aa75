import { html, nothing } from "lit-html";

/** @param {Invitation} invitation */
export const invitation = ({ link, qr, local_only }) =>
  html`<div class="invitation">
    <img src=${qr} alt="QR code of the join link" />
    <p class="join-link">${link}</p>
    ${
      local_only
        ? html`<p class="note">Only this computer can open that link. To let phones join, start the server with
            <code>headscope serve --classroom</code>.</p>`
        : nothing
    }
  </div>`;
