package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/peterh/liner"
)

const (
	prompt       = "warpflight> "
	continuation = "        ... "
)

// Interact reads statements at the terminal until the user quits. It keeps them
// in historyFile, unless that is "". It handles the process's signals meanwhile.
func (s *Session) Interact(historyFile string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// An unreachable server or a wrong password shows now, not after the first statement is typed.
	if err := s.interruptible(ctx, func(ctx context.Context) error {
		_, err := s.Server.Tables(ctx)
		return err
	}); err != nil {
		return err
	}
	// Between statements, an interrupt does nothing.
	ignored := make(chan os.Signal, 1)
	signal.Notify(ignored, os.Interrupt)
	defer signal.Stop(ignored)

	editor := liner.NewLiner()
	defer editor.Close()
	editor.SetCtrlCAborts(true)
	editor.SetMultiLineMode(true)
	editor.SetWordCompleter(s.tab)
	past := history{editor: editor, file: historyFile, warnings: s.Messages}
	past.load()
	fmt.Fprintln(s.Messages, `Connected. Type \? for help, and \q to quit.`)

	var typed []string
	for {
		line, err := s.readLine(ctx, editor)
		switch {
		case errors.Is(err, liner.ErrPromptAborted):
			s.split, typed = splitter{}, nil
			continue
		case errors.Is(err, io.EOF):
			fmt.Fprintln(s.Messages)
			if !s.split.idle() {
				fmt.Fprintln(s.Messages, "The last statement had no semicolon, and was not run.")
			}
			return nil
		case err != nil:
			return err
		}
		if word := strings.TrimRight(strings.TrimSpace(line), ";"); s.split.idle() && words[word] != "" {
			line = words[word]
		}
		statements := s.take(line + "\n")
		if typed = append(typed, line); s.split.idle() {
			past.add(typed, !s.split.lineBound)
			s.split, typed = splitter{}, nil
		}
		for _, next := range statements {
			err := s.interruptible(ctx, func(ctx context.Context) error { return s.execute(ctx, next.text) })
			if errors.Is(err, errQuit) {
				return nil
			} else if err != nil {
				if errors.Is(err, errCancelled) {
					fmt.Fprintln(s.Messages) // After the ^C, or part of a row.
				}
				fmt.Fprintf(s.Messages, "Error: %v\n", err)
				s.split, typed = splitter{}, nil
				break // What follows on the line may rely on this statement.
			}
		}
	}
}

// words are what newcomers type for commands.
var words = map[string]string{"help": `\?`, "quit": `\q`, "exit": `\q`}

func (s *Session) interruptible(ctx context.Context, work func(context.Context) error) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	return work(ctx)
}

// readLine leaves the editor behind if ctx ends, so that the terminal can be restored.
func (s *Session) readLine(ctx context.Context, editor *liner.State) (string, error) {
	text := prompt
	if !s.split.idle() {
		text = continuation
	}
	var line string
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = editor.Prompt(text)
		done <- err
	}()
	select {
	case err := <-done:
		return line, err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// tab keeps the tabs of pasted SQL, which the editor would drop. It cannot place
// its cursor after one, so a tab becomes spaces where it is surely not quoted.
func (s *Session) tab(line string, cursor int) (head string, choices []string, tail string) {
	runes := []rune(line)
	head, tail = string(runes[:cursor]), string(runes[cursor:])
	if s.split.closer != "" || strings.ContainsAny(head, `'"$`) {
		return head, []string{"\t"}, tail
	}
	return head, []string{"    "}, tail
}

// history keeps an editor's entries in a file that only its owner can read.
// Entries are appended, so that shells side by side lose none.
type history struct {
	editor   *liner.State
	file     string
	warnings io.Writer
}

func (h *history) load() {
	if h.file == "" {
		return
	}
	content, err := os.ReadFile(h.file)
	if errors.Is(err, os.ErrNotExist) {
		return
	}
	entries := slices.Collect(strings.Lines(string(content)))
	for _, entry := range entries {
		h.editor.AppendHistory(strings.TrimRight(entry, "\r\n"))
	}
	if len(entries) > 2*liner.HistoryLimit {
		err = os.WriteFile(h.file, []byte(strings.Join(entries[len(entries)-liner.HistoryLimit:], "")), 0o600)
	}
	h.check(err)
}

// add records the lines of a statement, as one entry if they may be joined.
func (h *history) add(lines []string, join bool) {
	if join {
		lines = []string{strings.Join(lines, " ")}
	}
	for _, line := range lines {
		if strings.TrimSpace(line) == "" {
			continue
		}
		h.editor.AppendHistory(line)
		if h.file != "" {
			h.check(appendLine(h.file, line))
		}
	}
}

// check gives up a file that cannot be used. The shell works without it.
func (h *history) check(err error) {
	if err != nil {
		fmt.Fprintf(h.warnings, "The history is not saved: %v\n", err)
		h.file = ""
	}
}

func appendLine(path, line string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, line)
	return errors.Join(err, file.Close())
}
