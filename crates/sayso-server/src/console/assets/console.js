// What the console adds when scripts run: live updates, countdowns and local times.

const POLL_MS = 1500;
// A press that was aimed at something else must not approve what has just appeared under it.
const SETTLE_MS = 600;

const each = (root, selector, use) => {
  for (const element of root.querySelectorAll(selector)) use(element);
};
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const clock = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});

function adopt(root) {
  each(root, "time[data-local]", (time) => {
    time.title = time.dateTime;
    time.textContent = clock.format(new Date(time.dateTime));
  });
  // From the server's count, since this device's clock may be wrong.
  each(root, "[data-left]", (left) => {
    left.dataset.until = Date.now() + Number(left.dataset.left);
  });
  each(root, "[data-approve]", async (button) => {
    button.disabled = true;
    await pause(SETTLE_MS);
    button.disabled = false;
  });
}

function countDown() {
  each(document, "[data-until]", (left) => {
    const seconds = Math.floor((left.dataset.until - Date.now()) / 1000);
    const minutes = Math.floor(seconds / 60);
    if (seconds <= 0) left.textContent = "Expired";
    else if (minutes < 60) left.textContent = `${minutes} min ${seconds % 60} s left`;
    else left.textContent = `${Math.floor(minutes / 60)} h ${minutes % 60} min left`;
  });
}

// Asks for `address` again and again. When the session has ended, the page asks to sign in.
async function poll(address, use, failed = () => {}) {
  for (;;) {
    try {
      const response = await fetch(address);
      if (response.status === 401) return location.reload();
      if (response.ok) await use(await response.json());
      else failed();
    } catch {
      failed();
    }
    await pause(POLL_MS);
  }
}

// No card ever moves: new ones go at the end, and one that was decided elsewhere keeps its place.
function followInbox(cards) {
  const live = document.getElementById("live");
  const title = document.title;
  const tell = (words, isLost) => {
    if (live.textContent !== words) live.textContent = words;
    live.classList.toggle("lost", isLost);
  };
  const update = async ({ ids, beyond }) => {
    if (ids.some((id) => !document.getElementById(id))) {
      const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
      each(page, ".card", (card) => {
        if (document.getElementById(card.id)) return;
        cards.querySelector(".empty").before(card);
        adopt(card);
      });
    }
    each(cards, ".card", (card) => {
      const isGone = !ids.includes(card.id) && !(beyond && card.dataset.ends >= beyond);
      card.classList.toggle("gone", isGone);
      card.querySelector(".verdict").inert = isGone;
    });
    const count = `${ids.length}${beyond ? "+" : ""}`;
    tell(`Live · ${count} waiting`, false);
    document.title = ids.length > 0 ? `(${count}) ${title}` : title;
  };
  poll(cards.dataset.poll, update, () => tell("Reconnecting", true));
}

function followRequest({ dataset }) {
  poll(dataset.watch, (mark) => {
    if (mark !== dataset.mark && !document.querySelector("[name=reason]")?.value) location.reload();
  });
}

adopt(document);
setInterval(countDown, 1000);
each(document, "[data-poll]", followInbox);
each(document, "[data-watch]", followRequest);
each(document, "form[data-submit]", (form) => form.submit());
