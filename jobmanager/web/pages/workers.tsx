import { usePolled } from "../api/polling";
import type { Worker } from "../api/types";
import { bytes, dateTime } from "../format";
import { Card, type Column, Meter, Page, State, Table } from "../parts/basics";

const MOST_DRAWN_SLOTS = 32;

function Slots({ worker }: { worker: Worker }) {
  const used = worker.slotsNumber - worker.freeSlots;
  return (
    <span className="slots">
      {worker.slotsNumber > MOST_DRAWN_SLOTS ? (
        <Meter share={used / worker.slotsNumber} />
      ) : (
        Array.from({ length: worker.slotsNumber }, (_, slot) => <i key={slot} className={slot < used ? "used" : ""} />)
      )}
      <span>
        {used} of {worker.slotsNumber}
      </span>
    </span>
  );
}

const COLUMNS: Column<Worker>[] = [
  { title: "Worker", cell: (worker) => <span className="strong">{worker.path}</span> },
  { title: "State", cell: (worker) => <State state={worker.blocked ? "DRAINING" : "READY"} /> },
  { title: "Slots in use", kind: "wide", cell: (worker) => <Slots worker={worker} /> },
  { title: "Memory budget", kind: "number", cell: (worker) => bytes(worker.hardware.managedMemory) },
  { title: "Metrics at", cell: (worker) => worker.httpAddress },
  { title: "Last heartbeat", cell: (worker) => dateTime(worker.timeSinceLastHeartbeat) },
];

export function WorkersPage() {
  const { value, error } = usePolled<{ taskmanagers: Worker[] }>("taskmanagers");
  return (
    <Page title="Workers" error={error}>
      {value && (
        <Card>
          <Table
            items={value.taskmanagers}
            columns={COLUMNS}
            empty={
              <>
                No worker has joined. Start one with <code>millrace taskmanager</code>.
              </>
            }
          />
        </Card>
      )}
    </Page>
  );
}
