import { useState } from "react";

import { call } from "../api/client";
import type { JobReport, SavepointOperation } from "../api/types";
import { Dialog } from "../parts/dialog";

const POLL_MS = 200;
const HIGHEST_PARALLELISM = 256;

/** Gives its location. */
async function takeSavepoint(job: string, action: "savepoints" | "stop", body: object): Promise<string> {
  const request = (await call<{ "request-id": string }>("POST", `jobs/${job}/${action}`, body))["request-id"];
  for (;;) {
    await new Promise((resume) => setTimeout(resume, POLL_MS));
    const { operation } = await call<SavepointOperation>("GET", `jobs/${job}/savepoints/${request}`);
    if (operation?.location) return operation.location;
    if (operation) throw new Error(operation["failure-cause"]?.["stack-trace"]);
  }
}

function FolderField() {
  return (
    <label>
      Folder
      <input name="folder" placeholder="The job's savepoint folder, or else the JobManager's" />
    </label>
  );
}

export function JobActions({ report, onSavepoint }: { report: JobReport; onSavepoint(location: string): void }) {
  const [open, setOpen] = useState<"rescale" | "savepoint" | "stop" | "cancel">();
  const close = () => setOpen(undefined);
  const { id } = report;
  const rescale = (form: FormData) =>
    call<void>("PUT", `jobs/${id}/parallelism`, { parallelism: Number(form.get("parallelism")) });
  const savepoint = (form: FormData) =>
    takeSavepoint(id, "savepoints", { "target-directory": form.get("folder") }).then(onSavepoint);
  const stop = (form: FormData) =>
    takeSavepoint(id, "stop", { targetDirectory: form.get("folder"), drain: form.has("drain") }).then(onSavepoint);
  return (
    <>
      <button onClick={() => setOpen("rescale")}>Rescale</button>
      <button onClick={() => setOpen("savepoint")}>Savepoint</button>
      <button onClick={() => setOpen("stop")}>Stop</button>
      <button className="danger" onClick={() => setOpen("cancel")}>
        Cancel
      </button>
      {open === "rescale" && (
        <Dialog title="Rescale the job" verb="Rescale job" act={rescale} close={close}>
          <p>It takes a checkpoint, and goes on from there with the new parallelism.</p>
          <label>
            Parallelism
            <input
              name="parallelism"
              type="number"
              min={1}
              max={HIGHEST_PARALLELISM}
              placeholder="Empty follows the cluster's size"
              defaultValue={report.fixed_parallelism || ""}
            />
          </label>
        </Dialog>
      )}
      {open === "savepoint" && (
        <Dialog title="Take a savepoint" verb="Take savepoint" act={savepoint} close={close}>
          <p>The job goes on. Another job can start from the savepoint.</p>
          <FolderField />
        </Dialog>
      )}
      {open === "stop" && (
        <Dialog title="Stop the job" verb="Stop job" act={stop} close={close}>
          <p>It ends with a savepoint, from which it can be started again.</p>
          <FolderField />
          <label className="choice">
            <input name="drain" type="checkbox" />
            Drain: close every window first, for a job that will not be resumed
          </label>
        </Dialog>
      )}
      {open === "cancel" && (
        <Dialog
          title="Cancel the job"
          verb="Cancel job"
          isDangerous
          act={() => call<void>("PATCH", `jobs/${id}?mode=cancel`)}
          close={close}
        >
          <p>
            <b>{report.name}</b> ends at once{report.is_query ? "" : ", and keeps its last checkpoint"}.
          </p>
        </Dialog>
      )}
    </>
  );
}
