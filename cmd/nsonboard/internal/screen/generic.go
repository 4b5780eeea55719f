package screen

import (
	"strings"
	"unicode"
)

// AnyNamespace stands for each namespace's own name in a text that many share.
const AnyNamespace = "<namespace>"

// Generic puts AnyNamespace where a text has a namespace's name as a word, so that equal causes compare equal.
func Generic(text, namespace string) string {
	inWord := func(at int) bool {
		return at >= 0 && at < len(text) && (unicode.IsLetter(rune(text[at])) || unicode.IsDigit(rune(text[at])))
	}
	var out strings.Builder
	for at := 0; at < len(text); at++ {
		if namespace != "" && strings.HasPrefix(text[at:], namespace) && !inWord(at-1) && !inWord(at+len(namespace)) {
			out.WriteString(AnyNamespace)
			at += len(namespace) - 1
		} else {
			out.WriteByte(text[at])
		}
	}
	return out.String()
}
