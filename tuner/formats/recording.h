#pragma once

#include <map>
#include <string>
#include <vector>

#include "tuner/formats/json.h"
#include "tuner/formats/text_file.h"
#include "warptune/v1/facts.pb.h"

namespace warptune {

// What a file says was measured. Each may be empty, and is only text.
struct Subject {
  std::string name;  // of the template, or of another tuner's kernel
  std::string problem;
  std::string device;

  auto operator<=>(const Subject&) const = default;
};

// The trials of one problem on one device.
struct Recording {
  Subject subject;
  std::vector<v1::Trial> trials;
  v1::Problem problem = {};  // its shape and options, if the file has columns for them
};

// A file of results.
struct Recordings {
  static constexpr size_t kMaxFileBytes = size_t{1} << 30;

  std::vector<Recording> parts;
  bool interrupted = false;  // the file ends early; its whole records have been read

  // Reads CSV, T4, KTT's or Triton's results or a Kernel Tuner cache, whichever it is. Throws
  // InvalidInput, naming the line and the field, also if there is no record.
  static Recordings Read(const fs::path& path);
  static Recordings Parse(const TextFile& file, const std::string& name);

  Recording& Add(const Subject& subject, v1::Trial trial);
  size_t size() const;  // in trials

 private:
  std::map<Subject, size_t> places_;  // in `parts`, of those that Add() made
};

// One function for each format.
Recordings ReadCsvResults(std::string_view text, const std::string& file);
Recordings ReadT4(const Field& root);
Recordings ReadKernelTunerCache(const Field& root);
Recordings ReadKttResults(const Field& root);
std::string WriteCsvResults(const Recordings& recordings);
std::string WriteT4(const Recordings& recordings);

// Gives the trial its time. Throws InvalidInput unless that is positive.
void SetTime(v1::Trial& trial, double time_us, const Location& where);

// Throws InvalidInput unless it is finite.
void SetCompileTime(v1::Trial& trial, double time_ms, const Location& where);

// The length of the unit that the field names. Nothing if it is absent or empty.
std::optional<double> MicrosecondsPer(const std::optional<Field>& unit);

// The failure that a status or an error's name stands for, in any of the formats' spellings.
std::optional<v1::Failure> FailureNamed(const std::string& word);

// A parameter's value from JSON. A list becomes text.
v1::Value SettingOf(const Field& field);

}  // namespace warptune
