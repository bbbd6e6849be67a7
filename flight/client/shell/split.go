package shell

import (
	"regexp"
	"strings"
)

// statement is SQL without its semicolon, and the line of the input that it starts on.
type statement struct {
	text string
	line int
}

// splitter cuts lines into statements, at the semicolons that PostgreSQL's
// scanner would see. Unlike that, it reads each line once, as it arrives.
type splitter struct {
	text strings.Builder
	// lines have been fed, and the open statement starts on line first, or that is 0.
	lines, first int
	// closer ends the open quotation, in which a backslash escapes if escapes is set.
	closer  string
	escapes bool
	// comments is the depth of block comments.
	comments int
	// lineBound says that the text since reset would change its meaning on one line.
	lineBound bool
}

var dollarQuote = regexp.MustCompile(`^\$([A-Za-z_[:^ascii:]][\w[:^ascii:]]*)?\$`)

// idle reports whether the next line starts afresh.
func (s *splitter) idle() bool { return s.first == 0 && s.comments == 0 }

// feed takes a line, with its end, and returns the statements that it completes.
func (s *splitter) feed(line string) (complete []statement) {
	s.lines++
	for line != "" {
		n, counts := s.token(line)
		if counts && line[:n] == ";" {
			complete = append(complete, s.finish()...)
		} else if counts || s.first != 0 {
			if s.first == 0 {
				s.first = s.lines
			}
			s.text.WriteString(line[:n])
		}
		line = line[n:]
	}
	s.lineBound = s.lineBound || s.closer != ""
	return complete
}

// finish returns the open statement, if there is one, as if a semicolon had come.
func (s *splitter) finish() (complete []statement) {
	if s.first != 0 {
		complete = append(complete, statement{s.text.String(), s.first})
	} else if s.comments > 0 {
		complete = append(complete, statement{"/*", s.lines}) // The server refuses it.
	}
	*s = splitter{lines: s.lines, lineBound: s.lineBound}
	return complete
}

// token passes the first n bytes of rest. They count unless they are space, a
// comment, or the inside of a quotation.
func (s *splitter) token(rest string) (n int, counts bool) {
	starts := func(prefix string) bool { return strings.HasPrefix(rest, prefix) }
	switch {
	case s.closer != "":
		switch {
		case s.escapes && (starts(`\`) || starts("''")):
			return min(2, len(rest)), false
		case starts(s.closer):
			n, s.closer, s.escapes = len(s.closer), "", false
			return n, false
		}
		return 1, false
	case starts("/*"):
		s.comments++
		return 2, false
	case s.comments > 0 && starts("*/"):
		s.comments--
		return 2, false
	case s.comments > 0, strings.IndexByte(" \t\r\n\f\v", rest[0]) >= 0:
		return 1, false
	case starts("--"):
		s.lineBound = true
		if n = strings.IndexAny(rest, "\r\n"); n < 0 {
			n = len(rest)
		}
		return n, false
	case starts("'"), starts(`"`):
		s.closer = rest[:1]
		return 1, true
	case starts("E'"), starts("e'"):
		s.closer, s.escapes = "'", true
		return 2, true
	case starts("$"):
		s.closer = dollarQuote.FindString(rest)
		return max(1, len(s.closer)), true
	}
	// A name is passed whole, as it may hold a dollar or end in an E.
	for n < len(rest) && (isLetter(rest[n]) || n > 0 && (rest[n] == '$' || '0' <= rest[n] && rest[n] <= '9')) {
		n++
	}
	return max(1, n), true
}

func isLetter(b byte) bool { return 'a' <= b|0x20 && b|0x20 <= 'z' || b == '_' || b >= 0x80 }
