package bench

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"warpflight/cuda"
)

// report writes a line of CSV for each case as it ends, and everything else to the log.
type report struct {
	csv *csv.Writer
	log io.Writer
	// Which columns follow those of the baseline.
	compare, throughput bool

	sizes     []int
	speedUps  map[int][]speedUp
	unchecked int
}

type speedUp struct {
	caseID
	factor float64
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func (r *report) write(record []string) error {
	return r.csv.WriteAll([][]string{record})
}

func (r *report) header() error {
	record := []string{"op", "case", "rows", "out_rows", "ms"}
	if r.compare {
		record = append(record, "libcudf_ms", "speedup", "peak_bytes", "input_output_bytes")
	}
	if r.throughput {
		record = append(record, "input_gb_per_s")
	}
	if r.compare || r.throughput {
		record = append(record, "extra_bytes_per_row")
	}
	return r.write(record)
}

// add reports a case. Its baseline is zero if it has none.
func (r *report) add(id caseID, m measurement, base baseline) error {
	ms := milliseconds(m.median)
	record := []string{id.op, id.name, strconv.Itoa(id.rows), strconv.Itoa(m.outRows), fmt.Sprintf("%.3f", ms)}
	if r.compare {
		var baseMS, factor string
		if base.ms > 0 {
			baseMS, factor = fmt.Sprintf("%.3f", base.ms), fmt.Sprintf("%.2f", base.ms/ms)
			if !slices.Contains(r.sizes, id.rows) {
				r.sizes = append(r.sizes, id.rows)
			}
			r.speedUps[id.rows] = append(r.speedUps[id.rows], speedUp{id, base.ms / ms})
		}
		record = append(record, baseMS, factor, strconv.FormatInt(m.peak, 10), strconv.FormatInt(m.input+m.output, 10))
	}
	if r.throughput {
		record = append(record, fmt.Sprintf("%.1f", float64(m.input)/m.median.Seconds()/1e9))
	}
	if r.compare || r.throughput {
		record = append(record, fmt.Sprintf("%.1f", float64(m.peak-m.input-m.output)/float64(id.rows)))
	}
	if err := r.write(record); err != nil {
		return err
	}
	r.spans(m.spans)
	return nil
}

func (r *report) spans(spans []cuda.Span) {
	for _, span := range spans {
		size := fmt.Sprint(span.Bytes, " bytes")
		if span.Blocks > 0 {
			size = fmt.Sprint(span.Blocks, " blocks")
		}
		fmt.Fprintf(r.log, "  at %7.3f  %7.3f ms  %s, %s\n",
			milliseconds(span.Start), milliseconds(span.Duration), span.Name, size)
	}
}

func (r *report) summary() {
	for _, rows := range r.sizes {
		all := r.speedUps[rows]
		least, logs := all[0], 0.0
		for _, s := range all {
			logs += math.Log(s.factor)
			if s.factor < least.factor {
				least = s
			}
		}
		fmt.Fprintf(r.log, "%d rows, %d cases: geometric mean %.2fx libcudf on an H100, least %.2fx (%s, %s)\n",
			rows, len(all), math.Exp(logs/float64(len(all))), least.factor, least.op, least.name)
	}
	if r.unchecked > 0 {
		fmt.Fprintf(r.log, "out_rows is unchecked in %d cases: they have no baseline, and more rows than --check-rows\n",
			r.unchecked)
	}
}
