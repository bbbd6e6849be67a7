// Package version names the release and the build.
package version

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// Number is the release, which python/pyproject.toml has too.
const Number = "0.1.0"

// Full adds the commit, if Go recorded one, and the platform.
func Full() string {
	var commit, modified string
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range build.Settings {
			switch {
			case setting.Key == "vcs.revision":
				commit = fmt.Sprintf("commit %.12s, ", setting.Value)
			case setting.Key == "vcs.modified" && setting.Value == "true":
				modified = "modified, "
			}
		}
	}
	return fmt.Sprintf("%s (%s%s%s/%s)", Number, commit, modified, runtime.GOOS, runtime.GOARCH)
}
