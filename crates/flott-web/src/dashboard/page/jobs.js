/** The server's jobs, and which of them is on show. */

import { ask, isOver } from "./api.js";

/** @import { Heading, Job } from "./api.js" */

export class Jobs {
  /** @type {Heading[]} The oldest first. */
  headings = [];
  /** @type {Map<string, Job>} What was last heard of each. */
  #views = new Map();
  /** @type {string | undefined} */
  #shownId = undefined;

  /** Fetches the job on show, and each that has newly ended, since the process may end with it. */
  async load() {
    /** @type {Heading[]} */
    const headings = await ask("flott/jobs");
    const shown = this.#choose(headings);
    const wanted = headings.filter((each) => (each === shown || isOver(each)) && !this.#hasEnding(each.id));
    await Promise.allSettled(wanted.map(async ({ id }) => {
      /** @type {Job} */
      const job = await ask(`flott/jobs/${id}`);
      if (!this.#hasEnding(id)) this.#views.set(id, job);
    }));
    this.headings = headings.map((each) => (this.#hasEnding(each.id) && this.#views.get(each.id)?.heading) || each);
    for (const id of this.#views.keys()) if (!headings.some((each) => each.id === id)) this.#views.delete(id);
  }

  /** The job to show, and its figures if they have come. */
  shown() {
    const heading = this.#choose(this.headings);
    this.#shownId = heading?.id;
    return { heading, job: heading && this.#views.get(heading.id) };
  }

  /** The job that failed last. */
  lastFailed() {
    const failed = [...this.#views.values()].filter(({ heading }) => heading.phase === "failed");
    return failed.sort((a, b) => endOf(a) - endOf(b)).at(-1);
  }

  /** @param {string} id */
  #hasEnding(id) {
    const known = this.#views.get(id);
    return known !== undefined && isOver(known.heading);
  }

  /**
   * The job that the address names, else the one on show. Only a job that has simply finished gives way to the next.
   * @param {Heading[]} jobs
   */
  #choose(jobs) {
    return jobs.find(({ id }) => `#${id}` === location.hash) ??
      jobs.find(({ id, phase }) => id === this.#shownId && phase !== "finished") ??
      jobs.findLast((each) => !isOver(each)) ?? jobs.at(-1);
  }
}

/** @param {Job} job */
export const endOf = (job) => job.heading.startedAt + job.runtime;
