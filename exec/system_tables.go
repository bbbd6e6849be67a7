package exec

import (
	"strings"

	"warpflight/plan/sql"
)

// live gives the rows of a system table that shows the server as it is now.
func (q *Query) live(table string) (rows [][]any) {
	if table == sql.RunningQueries {
		for _, job := range q.engine.gate.Jobs() {
			text := strings.ToValidUTF8(job.Text, "") // It may have been cut inside a character.
			rows = append(rows, []any{job.ID, string(job.State), job.Elapsed.Milliseconds(), job.Bytes, job.Peak, int64(job.Restarts), text})
		}
		return rows
	}
	for _, schema := range []string{sql.TemporarySchema, sql.PublicSchema} {
		if tables, err := q.catalogOf(schema); err == nil {
			for _, t := range tables.Memory() {
				rows = append(rows, []any{schema, t.Name, t.Rows, t.Chunks, t.DeviceBytes, t.HostBytes, t.ScratchBytes, t.FileBytes})
			}
		}
	}
	return rows
}
