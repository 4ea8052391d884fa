#pragma once

#include "controller/workspace/copy_survey.h"
#include "controller/workspace/exporter_brief.h"

namespace transom {

// What git tracks and ignores, and what was withheld, for the exporter.
ExporterBrief FactsForExport(const CopySurvey& survey);

}  // namespace transom
