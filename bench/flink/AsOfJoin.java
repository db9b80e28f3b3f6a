import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.streaming.api.functions.co.KeyedCoProcessFunction;
import org.apache.flink.util.Collector;

/** pipelines/asof.toml: holds each payment until the watermark, then adds its card's newest update. */
final class AsOfJoin extends KeyedCoProcessFunction<String, Event, Event, Decision> {
  private static final long serialVersionUID = 1;

  private transient ValueState<Timeline> payments;
  private transient ValueState<Timeline> updates;
  private transient Decision decision;

  @Override
  public void open(OpenContext context) {
    payments = getRuntimeContext().getState(Timeline.state("payments"));
    updates = getRuntimeContext().getState(Timeline.state("updates"));
    decision = new Decision();
  }

  @Override
  public void processElement1(Event payment, Context context, Collector<Decision> out) throws Exception {
    Timeline.of(payments).add(payment);
    context.timerService().registerEventTimeTimer(payment.micros);
  }

  /** Updates need no timers: each clears away those that no payment can still ask for. */
  @Override
  public void processElement2(Event update, Context context, Collector<Decision> out) throws Exception {
    Timeline versions = Timeline.of(updates);
    versions.add(update);
    newestAt(context.timerService().currentWatermark(), versions);
  }

  @Override
  public void onTimer(long micros, OnTimerContext context, Collector<Decision> out) throws Exception {
    Timeline held = payments.value();
    Timeline versions = updates.value();
    Event card = versions == null ? null : newestAt(micros, versions);
    while (held.size() > 0 && held.get(0).micros <= micros) {
      decision.begin(held.removeFirst());
      if (card == null) {
        decision.text("\"card\":{\"status\":\"missing\",\"wait\":\"complete\",\"as_of\":null,\"values\":null");
      } else {
        decision.found("\"card\"", card.micros).bytes(card.json);
      }
      out.collect(decision.text("}}}"));
    }
    if (held.size() == 0) payments.clear();
  }

  /** Drops the older ones. */
  private static Event newestAt(long micros, Timeline versions) {
    while (versions.size() > 1 && versions.get(1).micros <= micros) versions.removeFirst();
    return versions.get(0).micros <= micros ? versions.get(0) : null;
  }
}
