package kernels

import (
	"os"
	"strconv"
	"strings"
)

var knobs = func() map[string]int {
	m := map[string]int{}
	for _, pair := range strings.Split(os.Getenv("WARPFLIGHT_KNOBS"), ",") {
		name, value, _ := strings.Cut(pair, "=")
		m[name], _ = strconv.Atoi(value)
	}
	return m
}()

// Knob lets a tuning run override a constant.
func Knob(name string, value int) int {
	if v, ok := knobs[name]; ok {
		return v
	}
	return value
}
