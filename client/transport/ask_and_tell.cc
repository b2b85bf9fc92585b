#include "client/transport/ask_and_tell.h"

#include <utility>

namespace warptune::client {
namespace {

thread_local bool answering_an_ask = false;

v1::TellRequest AnswerAsk(const v1::Ask& ask, const Responder& respond) {
  struct Mark {
    Mark() { answering_an_ask = true; }
    Mark(const Mark&) = delete;
    ~Mark() { answering_an_ask = false; }
  } const mark;
  v1::TellRequest told = respond(ask);
  told.set_ask(ask.id());
  return told;
}

void GiveUp(Daemon& daemon, uint64_t job) try {
  v1::CancelJobRequest request;
  request.set_id(job);
  daemon.CancelJob(request);
} catch (const warptune::Error&) {
  return;  // The job has gone already.
}

}  // namespace

v1::Job TuneWithAsks(const Daemon& daemon, const v1::TuneRequest& request, const Responder& respond,
                     const JobWatcher& watch) {
  // A connection that no interrupt can drop before the job is cancelled.
  Daemon::Settings settings = daemon.settings();
  const std::function<bool()> interrupted = std::exchange(settings.interrupted, nullptr);
  Daemon steady(std::move(settings));
  v1::Job job;
  steady.Tune(request, [&](const v1::Job& now) {
    job = now;
    try {
      if (interrupted && interrupted()) throw Cancelled();
      watch(job);
      if (job.has_ask()) steady.Tell(AnswerAsk(job.ask(), respond));
    } catch (const warptune::Error& error) {
      if (error.code() == warptune::Error::Code::kNotFound) return true;  // The stream says why.
      GiveUp(steady, job.id());
      throw;
    } catch (const std::exception&) {
      GiveUp(steady, job.id());
      throw;
    }
    return true;
  });
  return job;
}

bool IsAnsweringAnAsk() { return answering_an_ask; }

}  // namespace warptune::client
