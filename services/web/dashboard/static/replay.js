// The slider picks an event. The page already holds how things stood after each one.

const slider = document.getElementById("slider");

function show() {
  const at = slider.valueAsNumber;
  for (const element of document.querySelectorAll("[data-step]")) {
    element.classList.toggle("now", Number(element.dataset.step) === at);
    element.classList.toggle("later", Number(element.dataset.step) > at);
  }
  document.getElementById("place").value = `${at + 1} of ${Number(slider.max) + 1}`;
  slider.ariaValueText = document.querySelector(".steps .now b").textContent;
}

slider.addEventListener("input", () => {
  show();
  const step = document.querySelector(".steps .now");
  step.parentElement.scrollTop = step.offsetTop - step.parentElement.clientHeight / 3;
});

document.addEventListener("click", ({ target }) => {
  const picked = target.closest("circle[data-step], li[data-step]");
  if (!picked) return;
  slider.value = picked.dataset.step;
  picked.matches("li") ? show() : slider.dispatchEvent(new Event("input"));
});

let scrolled = 0;
document.addEventListener("scroll", ({ target }) => target.matches?.(".steps") && (scrolled = target.scrollTop), true);

document.addEventListener("refreshed", () => {
  const wasAtEnd = slider.value === slider.max;
  slider.max = document.querySelectorAll(".steps li").length - 1;
  if (wasAtEnd) slider.value = slider.max;
  show();
  document.querySelector(".steps").scrollTop = scrolled;
});

show();
