// The side panel, which tells of whatever is selected.

import { agentDetails } from "./agent_details.js";
import { differ } from "./canvas.js";
import { byId } from "./elements.js";
import { messageDetails } from "./message_details.js";
import { interventionDetails, overview, searchResults } from "./overview.js";

function contentsOf(state) {
  const { agent, chain, intervention, found } = state.selected;
  if (chain) return messageDetails(state);
  if (intervention) return interventionDetails(state);
  if (found) return searchResults(state);
  return agent === undefined ? overview(state) : agentDetails(state);
}

export class Inspector {
  box = byId("inspector");

  draw(state) {
    const { box } = this;
    const { scene, time, selected, expanded, playing } = state;
    const changed = differ([scene, selected], this.subject);
    const moment = [expanded, selected.agent === undefined || Math.floor(time)];
    if (!changed && !differ(moment, this.moment)) return;
    // A row that was replaced between the press and the release would miss its click.
    const resting = box.matches(":active") || performance.now() - this.drawnAt < 250;
    if (!changed && playing && resting) return;
    [this.subject, this.moment, this.drawnAt] = [[scene, selected], moment, performance.now()];

    const buttons = () => [...box.querySelectorAll(".title, button")];
    const [focused, scrolled] = [buttons().indexOf(document.activeElement), box.scrollTop];
    box.replaceChildren(...contentsOf(state));
    box.scrollTop = changed ? 0 : scrolled;
    if (focused >= 0) buttons()[changed ? 0 : focused]?.focus({ preventScroll: true });
  }
}
