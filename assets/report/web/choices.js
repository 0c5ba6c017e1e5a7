// The cut-off and the disease that the reader has chosen in each cohort. They are kept with the page's entry in the
// browser's history, so they outlast Back and a reload.

const CHOICES = new Map(history.state ?? []);
const choiceOf = (slug, what) => CHOICES.get(`${slug} ${what}`);
const keepChoices = () => history.replaceState([...CHOICES], "");

function remember(slug, what, value) {
  CHOICES.set(`${slug} ${what}`, value);
  keepChoices();
}

// A link within the page makes a new entry, and Back leads to one from before the last choice.
addEventListener("popstate", keepChoices);
