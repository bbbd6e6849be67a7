package exec

import (
	"warpflight/plan/sql"
)

// live gives the rows of a system table that shows the server as it is now.
func (q *Query) live(table string) (rows [][]any) {
	if table == sql.RunningQueries {
		return q.engine.runningQueries()
	}
	return rows
}
