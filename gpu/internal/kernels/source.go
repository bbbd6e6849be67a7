package kernels

import (
	"embed"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"sync"
)

//go:embed include/*.cuh
var headerFiles embed.FS

var (
	structName = regexp.MustCompile(`^(?:template <.*> )?struct (?:alignas\(.*\) )?(\w+)`)
	identifier = regexp.MustCompile(`[A-Z]\w*`)
)

// unit is source whose includes have been taken out.
type unit struct {
	includes []string
	body     string
}

func parse(text string) (u unit) {
	var body strings.Builder
	for line := range strings.Lines(text) {
		if name, ok := strings.CutPrefix(line, `#include "`); ok {
			u.includes = append(u.includes, strings.TrimSuffix(name, "\"\n"))
		} else if line != "#pragma once\n" {
			body.WriteString(line)
		}
	}
	u.body = body.String()
	return u
}

type headerSet struct {
	units     map[string]unit   // By file name.
	declaring map[string]string // The file of each top-level struct.
}

var headers = sync.OnceValue(func() headerSet {
	set := headerSet{units: map[string]unit{}, declaring: map[string]string{}}
	files, _ := fs.Glob(headerFiles, "include/*.cuh")
	for _, file := range files {
		data, _ := headerFiles.ReadFile(file)
		name, text := path.Base(file), string(data)
		set.units[name] = parse(text)
		for line := range strings.Lines(text) {
			if match := structName.FindStringSubmatch(line); match != nil {
				set.declaring[match[1]] = name
			}
		}
	}
	return set
})

// Text returns the source of job: the headers that it includes or whose structs
// it names, each once, then its own declarations and the entry point.
func Text(job Term) string {
	var out strings.Builder
	set, seen := headers(), map[string]bool{"": true}
	var include func(names ...string)
	include = func(names ...string) {
		for _, name := range names {
			if seen[name] {
				continue
			}
			seen[name] = true
			header, ok := set.units[name]
			if !ok {
				header.body = "#error no header " + name + "\n"
			}
			include(header.includes...)
			out.WriteString(header.body)
		}
	}
	source := strings.Clone(job.Source) // Nothing of job escapes, so its words may stay on the caller's stack.
	for _, name := range identifier.FindAllString(job.Type+" "+source, -1) {
		include(set.declaring[name])
	}
	own := parse(source)
	include(own.includes...)
	out.WriteString("namespace wf {\n" + own.body + "\nusing Job = " + job.Type + ";\n")
	fmt.Fprintf(&out, "static_assert(sizeof(Job) == %d * 8, \"Go packs another size\");\n}\n", len(job.Words))
	out.WriteString("WF_KERNEL(wf::Job, job) { job.run(); }\n")
	return out.String()
}
