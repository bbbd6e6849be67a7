package catalog

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"warpflight/exec/arrowio"
	"warpflight/exec/parquetio"
	"warpflight/gpu/types"
)

// errNotATable marks a file that neither is nor claims to be Parquet or Arrow.
var errNotATable = fmt.Errorf("%w: not a Parquet or Arrow IPC file", types.ErrUnsupported)

const csvAdvice = `; the server reads no CSV, so parse it in a client and upload it:
    import pyarrow.csv, pyarrow.flight
    table = pyarrow.csv.read_csv("FILE.csv")
    client = pyarrow.flight.connect("grpc://127.0.0.1:31337")
    writer, _ = client.do_put(pyarrow.flight.FlightDescriptor.for_path("NAME"), table.schema)
    writer.write_table(table)
    writer.close()`

type fileReader interface {
	Schema() types.Schema
	Each(use func(arrow.Record) error) error
}

// openReader tells the format by the file's first bytes.
func openReader(f *os.File) (fileReader, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	head, err := io.ReadAll(io.NewSectionReader(f, 0, 8))
	if err != nil {
		return nil, err
	}
	switch magic := string(head); {
	case strings.HasPrefix(magic, parquetio.Magic):
		return parquetio.Open(f)
	case strings.HasPrefix(magic, arrowio.FileMagic):
		return arrowio.OpenFile(f, info.Size())
	case strings.HasPrefix(magic, arrowio.StreamMagic):
		return arrowio.OpenStream(f, info.Size())
	case strings.HasPrefix(magic, "PARE"):
		return nil, fmt.Errorf("%w: encrypted Parquet", types.ErrUnsupported)
	case strings.HasPrefix(magic, "FEA1"):
		return nil, fmt.Errorf("%w: Feather version 1; write it again as version 2", types.ErrUnsupported)
	}
	switch strings.ToLower(filepath.Ext(strings.TrimSuffix(f.Name(), ".gz"))) {
	case ".csv", ".tsv", ".tbl":
		return nil, fmt.Errorf("%w%s", errNotATable, csvAdvice)
	case ".parquet", ".pq", ".arrow", ".arrows", ".feather", ".ipc":
		return nil, fmt.Errorf("%w: the file is empty or damaged: it does not start as Parquet or Arrow IPC does", types.ErrInvalidArgument)
	}
	return nil, errNotATable
}
