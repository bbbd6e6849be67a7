package sql

import (
	"crypto/sha256"
	"fmt"
	"io"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// digest is equal for subqueries that are written alike, wherever they stand in the text.
type digest [sha256.Size]byte

// digestOf reads each node once, however deep subqueries lie in one another.
func (b *binder) digestOf(n *pg.SubLink) digest {
	d, ok := b.digests[n]
	if !ok {
		hash := sha256.New()
		b.spell(hash, n.ProtoReflect())
		hash.Sum(d[:0])
		b.digests[n] = d
	}
	return d
}

// spell writes m to a hash, which never fails.
func (b *binder) spell(hash io.Writer, m protoreflect.Message) {
	if n, ok := m.Interface().(*pg.Node); ok { // It has hundreds of fields, of which one is set.
		if link := n.GetSubLink(); link != nil {
			_, _ = fmt.Fprintf(hash, "%x", b.digestOf(link))
			return
		} else if body(n) == nil {
			return
		}
		m = body(n).ProtoReflect()
	}
	_, _ = fmt.Fprintf(hash, "%s{", m.Descriptor().Name())
	for i, fields := 0, m.Descriptor().Fields(); i < fields.Len(); i++ {
		f := fields.Get(i)
		if f.Name() == "location" || !m.Has(f) {
			continue
		}
		for _, v := range valuesOf(m, f) {
			if _, _ = fmt.Fprintf(hash, " %d:", i); f.Message() != nil {
				b.spell(hash, v.Message())
			} else {
				_, _ = fmt.Fprintf(hash, "%q", v.String())
			}
		}
	}
	_, _ = io.WriteString(hash, "}")
}

func valuesOf(m protoreflect.Message, f protoreflect.FieldDescriptor) []protoreflect.Value {
	if !f.IsList() {
		return []protoreflect.Value{m.Get(f)}
	}
	list := m.Get(f).List()
	values := make([]protoreflect.Value, list.Len())
	for i := range values {
		values[i] = list.Get(i)
	}
	return values
}
