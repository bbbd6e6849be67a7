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
	includeLine = regexp.MustCompile(`(?m)^#(?:include "([\w.]+)"|pragma once)\n`)
	structName  = regexp.MustCompile(`(?m)^(?:template <.*> )?struct (?:alignas\(.*\) )?(\w+)`)
	identifier  = regexp.MustCompile(`[A-Z]\w*`)
)

type headerSet struct {
	text      map[string]string // By file name.
	declaring map[string]string // The file of each top-level struct.
}

var headers = sync.OnceValue(func() headerSet {
	set := headerSet{text: map[string]string{}, declaring: map[string]string{}}
	files, _ := fs.Glob(headerFiles, "include/*.cuh")
	for _, file := range files {
		data, _ := headerFiles.ReadFile(file)
		name, text := path.Base(file), string(data)
		set.text[name] = text
		for _, match := range structName.FindAllStringSubmatch(text, -1) {
			set.declaring[match[1]] = name
		}
	}
	return set
})

// Text returns the source of job: the headers that it includes or whose structs
// it names, each once, then its own declarations and the entry point.
func Text(job Term) string {
	var out strings.Builder
	set, seen := headers(), map[string]bool{"": true}
	var include func(name string)
	body := func(text string) string {
		for _, match := range includeLine.FindAllStringSubmatch(text, -1) {
			include(match[1])
		}
		return includeLine.ReplaceAllString(text, "")
	}
	include = func(name string) {
		if seen[name] {
			return
		}
		seen[name] = true
		text, ok := set.text[name]
		if !ok {
			text = "#error no header " + name + "\n"
		}
		text = body(text)
		out.WriteString(text)
	}
	for _, name := range identifier.FindAllString(job.Type+" "+job.Source, -1) {
		include(set.declaring[name])
	}
	own := body(job.Source)
	fmt.Fprintf(&out, "namespace wf {\n%s\nusing Job = %s;\n", own, job.Type)
	fmt.Fprintf(&out, "static_assert(sizeof(Job) == %d * 8, \"Go packs another size\");\n}\n", len(job.Words))
	out.WriteString("WF_KERNEL(wf::Job, job) { job.run(); }\n")
	return out.String()
}
