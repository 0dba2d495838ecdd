package main

import (
	"encoding/xml"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTextKeepsItsColumnAndColour(t *testing.T) {
	type text struct {
		X     float64 `xml:"x,attr"`
		Fill  string  `xml:"fill,attr"`
		Value string  `xml:",chardata"`
	}
	var svg struct {
		Texts []text `xml:"g>text"`
	}
	require.NoError(t, xml.Unmarshal([]byte(draw("a<b", "\x1b[32m✓ x y\x1b[0m     &\n")), &svg))
	require.Equal(t, []text{{22, "#8b949e", "$"}, {38.8, "", "a<b"}, {22, "#56d364", "✓"}, {38.8, "#56d364", "x y"}, {106, "", "&"}}, svg.Texts)
}
